from types import SimpleNamespace

import pytest

from rljob_cli.serve.protocol import Refusal
from rljob_cli.serve.sequences import Sequences, Step


def test_an_idle_sequence_expires_and_its_memory_is_freed():
    now, forgotten = [0], []
    model = SimpleNamespace(policy=SimpleNamespace(reset=forgotten.append))
    sequences = Sequences(most=10, seconds=60, clock=lambda: now[0])

    def request(key, starts=False):
        step = Step(key, starts, ends=False)
        sequences.commit(step, found := sequences.find(step, 2, model, reserved=0))
        return found

    _, idle = request("busy", starts=True), request("idle", starts=True)
    now[0] = 50
    request("busy")
    now[0] = 100
    request("busy")
    assert (sequences.episodes, forgotten) == (2, idle.lanes)
    with pytest.raises(Refusal, match="expires after 60 s"):
        request("idle")
