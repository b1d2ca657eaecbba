"""An actor with no network, which asks the learner for each step's actions."""

from collections.abc import Generator, Mapping
from typing import Any, TypeVar

from rljob.connectors import Outputs
from rljob.policies.connectors import PolicyConnectors
from rljob.rollout.env_runner import EnvRunner, OnActivity
from rljob.spec.job import Spec
from rljob_actor.sampler import Sampler, SamplerContext
from rljob_proto.rows import RowCodec
from rljob_proto.summaries import write_episodes
from rljob_proto.v1 import stream_pb2 as pb

T = TypeVar("T")
Exchange = Generator[list[pb.ActorMessage], pb.Answer, T]
"""Gives the requests to send, if there are any, and is sent the next response."""


class RemoteInference(Sampler[PolicyConnectors]):
    def __init__(self, spec: Spec, welcome: pb.Welcome, context: SamplerContext) -> None:
        super().__init__(spec, welcome, context, PolicyConnectors)
        self._codecs = [self._codecs_for(count) for count in self._sizes]

    def collect(self, message: pb.Experience, on_activity: OnActivity) -> Exchange[int]:
        """Steps one half while the other waits for its actions.

        The learner records the unroll, so the message gets only its last rows and summaries.
        """
        runners, steps = [half.runner for half in self._begin_unroll()], 0
        # An unroll's first row came as the last one of the unroll before.
        requests = [
            self._request(runner, self._codecs[half], half, with_rows=not runner.last)
            for half, runner in enumerate(runners)
        ]
        left = [self._steps] * len(runners)
        while any(left):
            response = yield requests
            half, requests = response.half, []
            runner, codecs = runners[half], self._codecs[half]
            steps += sum(int(runner.inputs[name].valid.sum()) for name in self._trained)
            self._step(self._halves[half], _outputs(response, codecs), on_activity)
            left[half] -= 1
            if left[half]:
                requests.append(self._request(runner, codecs, half))
        on_activity("sending")
        last_rows = (message.last_rows, message.last_rows_of_second_half)
        for each in zip(runners, self._codecs, last_rows, strict=False):
            self._write(*each)
        self._summarise(message)
        return steps

    def evaluate(self, index: int, message: pb.Evaluation) -> Exchange[None]:
        evaluation = self._evaluation(index, message)
        runner = next(evaluation)
        codecs = self._codecs_for(runner.envs.count)
        while True:
            response = yield [self._request(runner, codecs)]
            try:
                runner = evaluation.send(_outputs(response, codecs))
            except StopIteration as end:
                return write_episodes(end.value, message.episodes)

    def _request(
        self,
        runner: EnvRunner,
        codecs: Mapping[str, RowCodec],
        half: int = 0,
        with_rows: bool = True,
    ) -> pb.ActorMessage:
        request = pb.Question(evaluating=not runner.training, fresh=not runner.last, half=half)
        message = pb.ActorMessage(question=request)
        if with_rows:
            self._write(runner, codecs, message.question.rows)
        return message

    def _write(self, runner: EnvRunner, codecs: Mapping[str, RowCodec], rows: Any) -> None:
        for name, codec in codecs.items():
            with self._as_a_fault_of(name):
                codec.write(runner.inputs[name], runner.last.get(name), rows[name])

    def _codecs_for(self, envs: int) -> dict[str, RowCodec]:
        return {name: RowCodec(policy, envs) for name, policy in self._policies.items()}


def _outputs(response: pb.Answer, codecs: Mapping[str, RowCodec]) -> dict[str, Outputs]:
    return {name: Outputs(c.read_actions(response.actions[name])) for name, c in codecs.items()}
