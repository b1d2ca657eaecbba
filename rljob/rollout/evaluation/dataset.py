"""Writing a saved policy's episodes as a Minari dataset."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import optree
import torch

from rljob import spaces
from rljob._redaction.output import redact
from rljob._runtime.user_code.imports import explain
from rljob._runtime.user_code.isolation import single_precision
from rljob.connectors import Inputs
from rljob.data.datasets import minari_folders
from rljob.envs.agents import SOLE_AGENT, AgentSpaces
from rljob.envs.batched.base import EnvBatch, Step, as_list, seeds
from rljob.envs.games.base import detached
from rljob.errors import InputError, TrainingError
from rljob.policies.playing.traced_network import TracedNetwork
from rljob.rollout.acts import Act, Pending
from rljob.rollout.evaluation.playing import Evaluation
from rljob.rollout.evaluation.saved_policy import Saved, evaluation_of
from rljob.rollout.recording.lanes import LockstepLanes
from rljob.spaces import Tree
from rljob.spec import tasks
from rljob.storage import outputs, runs

# Apart from the seeds of training, of its evaluations and of `rljob eval`.
_SEED_STREAM = 4
_DEEPEST = 6


def record(
    saved: Saved,
    out: Path,
    episodes: int,
    seed: int | None,
    explore: bool,
    group: str | None = None,
) -> int:
    """Plays in the environment of training. Returns the number of steps."""
    spec = tasks.of_one_task(runs.job_of(saved.run).spec, group, "--group")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists: choose another folder with --out")
    settings = spec.evaluation and spec.evaluation.model_copy(update={"environment": None})
    spec = spec.model_copy(update={"evaluation": settings})
    if (code := runs.check_code(saved.run, spec, spec)) and code != Path.cwd():
        saved, out = saved.absolute(), out.absolute()
        with contextlib.chdir(code):
            return record(saved, out, episodes, seed, explore, group)
    with _blaming_the_simulator():
        evaluation = evaluation_of(spec, saved, episodes, seed, _SEED_STREAM, explore)
        maker = evaluation.maker
        agents, *agent = next(iter(maker.groups.values()))
        if agents != [SOLE_AGENT]:
            maker.close()
            raise InputError("a Minari dataset holds the steps of one agent, and this run has many")
        envs = maker.batch_of(
            spec.simulator, maker.isolation.call(maker.launcher(spec.simulator).copies, 1)
        )
    torch.manual_seed(seeds(evaluation.seed, 2)[1])
    # A folder that is there may be a mount point, or the shell's own, so it is not replaced.
    target = out / "data" if out.exists() else out
    with (
        contextlib.closing(envs),
        outputs.folder_for(target),
        outputs.replacing(target) as staged,
        outputs.writing(out),
    ):
        (dataset := staged if target == out else staged.parent).mkdir(exist_ok=True)
        played = _episodes(evaluation, evaluation.freeze(envs))
        return minari_folders.write(dataset, _dataset_id(out), AgentSpaces(*agent), played)


@contextlib.contextmanager
def _blaming_the_simulator() -> Iterator[None]:
    """Its traceback is the user's to read, and ours and Minari's around it are not."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise TrainingError(explain(error).strip()) from None


def _episodes(evaluation: Evaluation, envs: EnvBatch) -> Iterator[dict[str, Any]]:
    [(name, eager)] = evaluation.acts.items()
    act = _TracedAct(eager.policy)
    for _ in range(evaluation.episodes):
        [seed], lane = evaluation.seed.spawn(1), _Logged(act)
        with _blaming_the_simulator():
            evaluation.play_wave(envs, np.ones(1, bool), seed, lanes={name: lane})
        yield lane.episode() | {"seed": seeds(seed, 1)[0]}


class _TracedAct(Act):
    """With one environment, the network's Python would take much of each step."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        policy.acting.extras_are_read = policy.agent_pipeline.has_memory
        self._network, self.explores = TracedNetwork(policy), policy.explores

    def __call__(self, inputs: Inputs, lanes: np.ndarray | None) -> Pending:
        with single_precision():
            outputs = self._network(inputs, self.explores)
        return lambda: outputs


class _Logged(LockstepLanes):
    """One lane, which keeps its episode in the simulator's own units."""

    def __init__(self, act: _TracedAct) -> None:
        super().__init__(act, None)
        # One that explores must not draw from a generator that the simulator may seed.
        self.ignores_settings = not act.explores
        self._steps: list[Step] = []
        self._actions: list[Any] = []
        self._infos: list[dict[str, np.ndarray]] = []

    def see(self, step: Step) -> None:
        # Copied, since a connector may write to its inputs.
        self._steps.append(step._replace(observation=detached(step.observation)))
        self._infos.append(_arrays_in(step.info(0)))
        if step.executed:
            self._actions[-1] = step.executed[0]
        super().see(step)

    def answer(self) -> Tree:
        actions = super().answer()
        # Copied, since a simulator may write to its action.
        self._actions += map(detached, as_list(self._policy.group.action_space, actions))
        return actions

    def episode(self) -> dict[str, Any]:
        steps, later = self._steps, self._steps[1:]
        seen = optree.tree_map(lambda *rows: np.concatenate(rows), *(s.observation for s in steps))
        observations, actions = optree.tree_map(
            lambda leaf: leaf.tolist() if leaf.dtype == object else leaf,
            (seen, spaces.stack(self._policy.group.action_space, self._actions)),
        )
        terminations = [step.terminated.item() for step in later]
        return {
            "observations": observations,
            "actions": actions,
            "rewards": [(s.reward if s.earned is None else s.earned).item() for s in later],
            "terminations": terminations,
            "truncations": [False] * (len(later) - 1) + [not terminations[-1]],
            "infos": _stacked(self._infos),
        }


def _arrays_in(info: Mapping[str, Any], path: str = "") -> dict[str, np.ndarray]:
    """Copies of its numbers, arrays and texts. The keys of a nested dict are joined by dots."""
    found: dict[str, np.ndarray] = {}
    for key, value in info.items():
        name = f"{path}{key}".replace("/", "_")
        if isinstance(value, Mapping):
            found |= _arrays_in(value, f"{name}.") if path.count(".") < _DEEPEST else {}
            continue
        with contextlib.suppress(ValueError, TypeError, RuntimeError):
            array = np.array(redact(value) if isinstance(value, str) else value)
            if name.strip(".") and (array.dtype.kind in "biuf" or isinstance(value, str)):
                found[name] = array
    return found


def _stacked(infos: Sequence[Mapping[str, np.ndarray]]) -> dict[str, Any]:
    """A step without the key has NaN, or an empty text. A key that changes its form is left out."""
    stacked = {}
    for key in dict.fromkeys(key for info in infos for key in info):
        forms = {(i[key].shape, i[key].dtype.kind == "U") for i in infos if key in i}
        if len(forms) == 1:
            [(shape, is_text)] = forms
            blank = np.full(shape, "" if is_text else np.nan)
            column = np.stack([info.get(key, blank) for info in infos])
            stacked[key] = np.char.encode(column, errors="replace") if is_text else column
    return stacked


def _dataset_id(out: Path) -> str:
    """Minari's ids end in a version."""
    name = re.sub(r"[^\w-]+", "-", out.absolute().name, flags=re.ASCII)
    return name if re.fullmatch(r".+-v\d+", name) else f"{name}-v0"
