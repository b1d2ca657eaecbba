"""What actors and a learner say to each other. In one process, these objects are all that passes.

`stream.proto` describes them under the same names, by which `actor_end` and `learner_end` put them
on a stream.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rljob.data.unroll import Unroll
from rljob.rollout.episodes import Episodes
from rljob.spec.cost import Usage
from rljob_proto import PROTOCOL_VERSION

M = TypeVar("M", bound=NamedTuple)
Arrays = Mapping[str, np.ndarray]
Leaves = Sequence[np.ndarray]


class Hello(NamedTuple):
    name: str
    agents: str
    state_space: str = ""
    bfloat16: bool = False
    same_step_autoreset: bool = False
    integer_attributes: Sequence[str] = ()
    protocol_version: int = PROTOCOL_VERSION
    group: str = ""
    task: str = ""
    lends_environments: bool = False
    seat: int = 0
    provenance: str = ""


class Experience(NamedTuple):
    """An unroll for each trained policy, and what was seen meanwhile. Each mapping is by policy."""

    weights_version: int
    unrolls: Mapping[str, Unroll]
    statistics: Mapping[str, Arrays] = {}
    """What the connectors observed."""
    episodes: Mapping[str, Episodes] = {}
    last_credit: bool = False
    wrapper_statistics: str = ""
    dropped_rewards: bool = False
    breaks_unrolls: bool = False
    """Its lanes do not continue those of the stream's last unrolls."""
    sources: Sequence[int] = ()
    """If given, each environment's lanes continue the last ones with its number instead."""
    stream: int = 0
    """The learner sets it. The unrolls continue the last ones with the same number."""
    cohorts: Sequence[Any] = ()
    """The learner sets them: the judged policy's cohorts of episodes that count from now on."""
    group: str = ""
    """The learner sets it, from the stream's hello."""


class Working(NamedTuple):
    pass


class Evaluation(NamedTuple):
    episodes: Mapping[str, Episodes]
    wrapper_statistics: str = ""
    refusal: str = ""
    traces: Sequence[str] = ()


class Remark(NamedTuple):
    text: str


class Failure(NamedTuple):
    message: str
    invalid_job: bool
    recoverable: bool
    name: str
    group: str = ""


class Question(NamedTuple):
    ticket: int
    policy: str
    inputs: Sequence[Leaves]
    """The leaves of each field of `Inputs`."""
    lanes: Sequence[int] = ()
    evaluating: bool = False
    opponent: int | None = None
    in_lockstep: bool = False


class Answer(NamedTuple):
    ticket: int
    action: Leaves
    state: Leaves
    extras: Arrays


class Welcome(NamedTuple):
    envs: int
    policies: Sequence[str]
    slot: int = 0
    restart: int = 0
    wrapper_statistics: str = ""
    examples: Sequence[Answer] = ()
    in_rounds: bool = False


class Weights(NamedTuple):
    version: int
    arrays: Arrays
    opponent: int = 0
    policies: Sequence[str] = ()
    rounded: frozenset[str] = frozenset()
    """The arrays that may travel as bfloat16."""


class Credit(NamedTuple):
    rank: int = 0
    actors: int = 1
    scheduled: Mapping[str, float] = {}
    opponents: Mapping[int, float] = {}


class Evaluate(NamedTuple):
    number: int
    episodes: int
    most_steps: int
    explore: bool = False
    test_seconds: float = 0
    wrapper_statistics: str = ""
    ends_training: bool = False
    environment: str = ""
    traced: bool = False


class Redirect(NamedTuple):
    address: str


FromActor = Hello | Experience | Evaluation | Failure | Question | Usage | Working | Remark
FromLearner = Welcome | Weights | Credit | Evaluate | Redirect | Answer


def copied(kind: type[M], wire: object, **converted: object) -> M:
    """From a protobuf message, which has the fields that are not `converted` by the same names."""
    return kind._make(converted[f] if f in converted else getattr(wire, f) for f in kind._fields)
