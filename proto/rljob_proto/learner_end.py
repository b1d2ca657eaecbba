"""A learner's end of one stream. Reading raises ValueError for a message that is malformed."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError

from rljob.rollout.episodes import Episodes
from rljob.spec.cost import Usage
from rljob_proto import arrays, messages, weights
from rljob_proto.expected import Expected
from rljob_proto.experience import UnrollCodec, read_episodes
from rljob_proto.v1 import stream_pb2 as pb


class LearnerEnd:
    def __init__(self) -> None:
        self._codecs: dict[str, UnrollCodec] = {}

    def read(self, data: bytes, expected: Expected | None) -> messages.FromActor:
        """Nothing is `expected` until the actor has been welcomed."""
        try:
            wire = pb.ActorMessage.FromString(data)
        except DecodeError as error:
            raise ValueError(str(error)) from None
        match kind := wire.WhichOneof("kind"):
            case "experience" if expected:
                return self._read_experience(wire.experience, expected)
            case "question" if expected:
                return _read_question(wire.question)
            case "evaluation" if expected and wire.evaluation.refusal:
                return messages.Evaluation({}, refusal=wire.evaluation.refusal)
            case "evaluation" if expected:
                own = wire.evaluation
                episodes = _episodes(own.episodes, expected.policies, expected.evaluation_info_keys)
                return messages.Evaluation(
                    episodes, own.wrapper_statistics, traces=tuple(own.traces)
                )
            case "usage" if expected:
                return Usage.model_validate_json(wire.usage)
            case "working" if expected:
                return messages.Working()
            case "remark" if expected:
                return messages.Remark(wire.remark.text)
            case "hello":
                return messages.copied(messages.Hello, wire.hello)
            case "failure":
                return messages.copied(messages.Failure, wire.failure)
        raise ValueError(f"{kind or 'a message of no known kind'} came out of turn")

    def _read_experience(self, wire: pb.Experience, expected: Expected) -> messages.Experience:
        if not self._codecs:
            self._codecs = {name: UnrollCodec(each) for name, each in expected.unroll_specs.items()}
        if len(wire.unrolls) != len(self._codecs):
            raise ValueError("the unrolls are not those of the job's policies")
        unrolls, statistics, buffers = {}, {}, expected.buffers
        is_whole, sources = wire.breaks_unrolls or bool(wire.sources), wire.sources[:]
        if sources and any(each.lanes % len(sources) for each in expected.unroll_specs.values()):
            raise ValueError("the unrolls' lanes are not those of their sources")
        for (name, codec), sent in zip(self._codecs.items(), wire.unrolls, strict=True):
            places = buffers[name].next_place() if name in buffers else ()
            unrolls[name], statistics[name] = codec.read(sent, is_whole, places)
        episodes = _episodes(wire.episodes, expected.policies, expected.info_keys)
        if any(len(each.ages) != len(each.returns) for each in episodes.values()):
            raise ValueError("the episodes and their ages differ in number")
        for each in buffers.values():
            each.advance()
        return messages.Experience(
            *(wire.weights_version, unrolls, statistics, episodes),
            *(wire.last_credit, wire.wrapper_statistics, wire.dropped_rewards, wire.breaks_unrolls),
            sources,
        )


def write(message: messages.FromLearner) -> list[bytes]:
    """Serialised `LearnerMessages`. Any of those can be joined into one, end to end."""
    if isinstance(message, messages.Weights):
        return weights.to_chunks(message)
    kind, fields = type(message).__name__.lower(), message._asdict()
    if isinstance(message, messages.Answer):
        fields = _write_answer(message)
    elif isinstance(message, messages.Welcome):
        fields["examples"] = map(_write_answer, message.examples)
    return [pb.LearnerMessages(messages=[{kind: fields}]).SerializeToString()]


def _episodes(sent: Any, policies: Sequence[str], keys: int) -> dict[str, Episodes]:
    if len(sent) != len(policies):
        raise ValueError("the episodes are not those of the job's policies")
    return {name: read_episodes(each, keys) for name, each in zip(policies, sent, strict=True)}


def _read_question(wire: pb.Question) -> messages.Question:
    inputs = [list(map(arrays.view, field.arrays)) for field in wire.inputs]
    opponent = wire.opponent if wire.HasField("opponent") else None
    return messages.Question(
        wire.ticket, wire.policy, inputs, wire.lanes[:], wire.evaluating, opponent, wire.in_lockstep
    )


def _write_answer(message: messages.Answer) -> dict[str, Any]:
    action, state = (map(arrays.write, leaves) for leaves in (message.action, message.state))
    extras = {name: arrays.write(array) for name, array in message.extras.items()}
    return {"ticket": message.ticket, "action": action, "state": state, "extras": extras}
