"""An actor that runs its own networks, and records unrolls."""

import torch

from rljob import devices
from rljob.algorithms.base import positions
from rljob.brain import Brain
from rljob.envs.batch import seeds
from rljob.errors import InputError
from rljob.layout import Layout
from rljob.networks.precision import choose_precision, full_precision
from rljob.recorder import Recorder
from rljob.rollout import Doing, choose, play, unwatched
from rljob.spec.job import Spec
from rljob_actor.simulation import Host, Simulation
from rljob_actor.simulators import Simulators
from rljob_proto import MAX_MESSAGE_BYTES
from rljob_proto.experience import UnrollCodec
from rljob_proto.summaries import write_episodes
from rljob_proto.v1 import stream_pb2 as pb


class Collector(Simulation[Brain]):
    def __init__(self, spec: Spec, welcome: pb.Welcome, host: Host | None = None) -> None:
        super().__init__(spec, welcome, host or Host(Simulators(spec.environment)), Brain)
        lanes = {brain: self._lanes(name) for name, brain in self._bodies.items()}
        device = devices.for_actor(spec, lanes, self._host.beside_learner)
        precision = choose_precision(spec.learner.precision_of_actors, device)
        for brain in self._bodies.values():
            brain.move_to(device, precision)
        self._layouts = {
            name: Layout(self._bodies[name], self._steps, self._lanes(name))
            for name in self._trained
        }
        size = sum(layout.nbytes for layout in self._layouts.values())
        if size > 0.9 * MAX_MESSAGE_BYTES:
            raise InputError(
                f"an unroll would take {size >> 20} MiB, and a message may take "
                f"{MAX_MESSAGE_BYTES >> 20}: lower actors.envsPerActor or unrollLength"
            )
        self._recorders = {name: Recorder(layout) for name, layout in self._layouts.items()}
        self._codecs = {n: UnrollCodec(each, welcome.revision) for n, each in self._layouts.items()}
        torch.manual_seed(seeds(self._network_seed, 1)[0])

    @staticmethod
    def acts_in_bfloat16(spec: Spec) -> bool:
        """On whichever device it will choose."""
        names = {"cpu", "cuda" if torch.cuda.is_available() else "cpu"}
        asked, precision = spec.actors.device, spec.learner.precision_of_actors
        candidates = map(torch.device, names & {asked} or names)
        return all(choose_precision(precision, each) != "float32" for each in candidates)

    def place(self, rank: int, actors: int) -> None:
        for name, brain in self._bodies.items():
            brain.acting.positions = positions(self._lanes(name), rank, actors)

    def collect(self, message: pb.Experience, doing: Doing = unwatched) -> int:
        """Fills the message with one unroll, and returns the steps in it."""
        [runner] = self._runners
        inputs = runner.rollout.inputs
        for name, recorder in self._recorders.items():
            recorder.begin(inputs[name])
        for time in range(self._steps):
            transitions = self._step(runner, choose(self._bodies, inputs, explore=True), doing)
            for name, recorder in self._recorders.items():
                outputs, step = transitions[name]
                recorder.record(time, outputs, step.terminated, list(step.executed), inputs[name])
        doing("sending")
        for name, recorder in self._recorders.items():
            self._codecs[name].write(recorder.unroll, message.unrolls[name])
            with self._as_a_fault_of(name):
                self._layouts[name].check(recorder.unroll)
        self._summarise(message)
        return sum(recorder.unroll.steps for recorder in self._recorders.values())

    def evaluate(self, index: int, message: pb.Evaluation) -> None:
        for brain in self._bodies.values():
            brain.acting.positions = None
        with full_precision(brain.network for brain in self._bodies.values()):
            write_episodes(play(self._evaluation(index), self._bodies), message.episodes)

    def _lanes(self, policy: str) -> int:
        return self._count * len(self._bodies[policy].group.agents)
