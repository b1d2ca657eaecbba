"""An actor's end of one stream: its messages as bytes, and the learner's from bytes."""

from collections.abc import Iterator, Mapping
from typing import Any

from rljob.data.unroll_spec import UnrollSpec
from rljob.spec.cost import Usage
from rljob_proto import arrays, messages, weights
from rljob_proto.experience import UnrollCodec, write_episodes
from rljob_proto.v1 import stream_pb2 as pb


class ActorEnd:
    def __init__(self) -> None:
        self._codecs: dict[str, UnrollCodec] = {}
        self._chunks: list[pb.WeightsChunk] = []

    def expect(self, unroll_specs: Mapping[str, UnrollSpec]) -> None:
        """Call it before the first experience is written."""
        self._codecs = {name: UnrollCodec(each) for name, each in unroll_specs.items()}

    def write(self, message: messages.FromActor) -> bytes:
        if isinstance(message, Usage):
            return pb.ActorMessage(usage=message.model_dump_json(by_alias=True)).SerializeToString()
        fields = message._asdict()
        match message:
            case messages.Experience():
                del fields["stream"], fields["cohorts"], fields["group"]
                statistics = fields.pop("statistics")
                is_whole = message.breaks_unrolls or bool(message.sources)
                fields["unrolls"] = [
                    codec.write(message.unrolls[name], statistics[name], is_whole)
                    for name, codec in self._codecs.items()
                ]
                fields["episodes"] = map(write_episodes, message.episodes.values())
            case messages.Question():
                fields["inputs"] = [{"arrays": map(arrays.write, each)} for each in message.inputs]
            case messages.Evaluation():
                fields["episodes"] = map(write_episodes, message.episodes.values())
        kind: dict[str, Any] = {type(message).__name__.lower(): fields}
        return pb.ActorMessage(**kind).SerializeToString()

    def read(self, data: bytes) -> Iterator[messages.FromLearner]:
        for wrapped in pb.LearnerMessages.FromString(data).messages:
            [(kind, wire)] = wrapped.ListFields()
            match kind.name:
                case "answer":
                    yield _read_answer(wire)
                case "credit":
                    scheduled, opponents = dict(wire.scheduled), dict(wire.opponents)
                    yield messages.Credit(wire.rank, wire.actors, scheduled, opponents)
                case "weights":
                    self._chunks.append(wire)
                    if wire.contents:
                        chunks, self._chunks = self._chunks, []
                        yield weights.from_chunks(chunks)
                case "evaluate":
                    yield messages.copied(messages.Evaluate, wire)
                case "redirect":
                    yield messages.Redirect(wire.address)
                case "welcome":
                    examples = list(map(_read_answer, wire.examples))
                    yield messages.copied(messages.Welcome, wire, examples=examples)


def _read_answer(wire: pb.Answer) -> messages.Answer:
    extras = {name: arrays.view(array) for name, array in wire.extras.items()}
    action, state = ([arrays.view(a).copy() for a in each] for each in (wire.action, wire.state))
    return messages.Answer(wire.ticket, action, state, extras)
