"""An actor with no network, which asks the learner for each step's actions."""

from collections.abc import Generator, Mapping
from typing import Any, TypeVar

from rljob.body import Body
from rljob.connectors import Outputs
from rljob.rollout import Doing, Rollout
from rljob.spec.job import Spec
from rljob_actor.simulation import Host, Simulation
from rljob_proto.rows import RowCodec
from rljob_proto.summaries import write_episodes
from rljob_proto.v1 import stream_pb2 as pb

T = TypeVar("T")
Exchange = Generator[list[pb.ActorMessage], pb.Answer, T]
"""Gives the questions to send, if there are any, and is sent the next answer."""


class Relay(Simulation[Body]):
    def __init__(self, spec: Spec, welcome: pb.Welcome, host: Host) -> None:
        super().__init__(spec, welcome, host, Body)
        self._codecs = [self._codecs_for(count) for count in self._sizes]

    def collect(self, message: pb.Experience, doing: Doing) -> Exchange[int]:
        """Steps one half while the other waits for its actions.

        The learner records the unroll, so the message gets only its last rows and summaries.
        """
        rollouts, steps = [runner.rollout for runner in self._runners], 0
        # An unroll's first row came as the last one of the unroll before.
        questions = [
            self._question(rollout, self._codecs[half], half, with_rows=not rollout.last)
            for half, rollout in enumerate(rollouts)
        ]
        left = [self._steps] * len(rollouts)
        while any(left):
            answer = yield questions
            half, questions = answer.half, []
            rollout, codecs = rollouts[half], self._codecs[half]
            steps += sum(int(rollout.inputs[name].valid.sum()) for name in self._trained)
            self._step(self._runners[half], _outputs(answer, codecs), doing)
            left[half] -= 1
            if left[half]:
                questions.append(self._question(rollout, codecs, half))
        doing("sending")
        last_rows = (message.last_rows, message.last_rows_of_second_half)
        for each in zip(rollouts, self._codecs, last_rows, strict=False):
            self._write(*each)
        self._summarise(message)
        return steps

    def evaluate(self, index: int, message: pb.Evaluation) -> Exchange[None]:
        evaluation = self._evaluation(index)
        rollout = next(evaluation)
        codecs = self._codecs_for(rollout.envs.count)
        while True:
            answer = yield [self._question(rollout, codecs)]
            try:
                rollout = evaluation.send(_outputs(answer, codecs))
            except StopIteration as end:
                return write_episodes(end.value, message.episodes)

    def _question(
        self,
        rollout: Rollout,
        codecs: Mapping[str, RowCodec],
        half: int = 0,
        with_rows: bool = True,
    ) -> pb.ActorMessage:
        question = pb.Question(evaluating=not rollout.training, fresh=not rollout.last, half=half)
        message = pb.ActorMessage(question=question)
        if with_rows:
            self._write(rollout, codecs, message.question.rows)
        return message

    def _write(self, rollout: Rollout, codecs: Mapping[str, RowCodec], rows: Any) -> None:
        for name, codec in codecs.items():
            with self._as_a_fault_of(name):
                codec.write(rollout.inputs[name], rollout.last.get(name), rows[name])

    def _codecs_for(self, envs: int) -> dict[str, RowCodec]:
        return {name: RowCodec(body, envs) for name, body in self._bodies.items()}


def _outputs(answer: pb.Answer, codecs: Mapping[str, RowCodec]) -> dict[str, Outputs]:
    return {name: Outputs(c.read_actions(answer.actions[name])) for name, c in codecs.items()}
