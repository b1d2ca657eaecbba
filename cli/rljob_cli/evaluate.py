"""`rljob eval`: play a run's policy."""

import contextlib
import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rljob._runtime.imports import import_module
from rljob._runtime.isolation import Isolation
from rljob.envs import wrapper_statistics
from rljob.envs.agents import agents_of
from rljob.envs.batched.base import Group, seeds
from rljob.envs.batched.isolated import IsolatedBatch
from rljob.envs.batched.vectorize import batch_of, make_batch
from rljob.envs.make import make_one
from rljob.errors import InputError
from rljob.policies.policy import load_torch_policies
from rljob.rollout.episodes import Episodes
from rljob.rollout.evaluation import evaluation, play
from rljob.spec.agents import Environment
from rljob.spec.job import Evaluation, Spec
from rljob.storage import runs
from rljob_cli.display import taken_at

# A palette for each frame, since one for them all would hold the whole video in memory.
_PALETTE = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
_FORMATS: dict[str, dict[str, Any]] = {
    # H.264 needs sides of an even length.
    ".mp4": {"output_params": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"]},
    ".gif": {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", _PALETTE]},
}
# Apart from the seeds that training and its evaluations drew on.
_SEED_STREAM = 2


def evaluate(folder: Path, episodes: int, video: Path | None, as_json: bool) -> None:
    spec = runs.job_of(folder).spec
    if video:
        _check_video(video)
    torch.set_num_threads(1)
    with _output_to_stderr():
        played = _play(spec, folder, episodes, video)

    metrics = {name: _metrics(each, episodes) for name, each in played.items() if len(each.returns)}
    if as_json:
        judged = metrics.get(spec.stop.policy or next(iter(played)), {})
        print(json.dumps(judged | ({"policies": metrics} if spec.policies else {})))
        return
    for name, each in metrics.items():
        print(
            f"{f'{name}: ' if spec.policies else ''}mean return {each['meanReturn']:g} over "
            f"{episodes} episode{'s' * (episodes > 1)} (from {min(each['returns']):g} to "
            f"{max(each['returns']):g}), mean length {each['meanLength']:g}"
        )
    print(taken_at(runs.policy_notes(folder)), end="", file=sys.stderr)
    if video:
        print(f"The video is in {video}")


def _play(spec: Spec, folder: Path, episodes: int, video: Path | None) -> dict[str, Episodes]:
    policies = load_torch_policies(folder / runs.POLICY)
    groups = {name: policy.group for name, policy in policies.items()}
    seed, isolation = np.random.SeedSequence([spec.seed, _SEED_STREAM]), Isolation()
    isolation.seed(seeds(seed, 1)[0])
    isolation.call(_check_unchanged, spec.environment, groups)
    with contextlib.ExitStack() as stack:
        if video:
            try:
                env = isolation.call(make_one, spec.environment, render_mode="rgb_array")
            except InputError as error:
                raise InputError(f"--video needs render_mode='rgb_array': {error}") from None
            envs = batch_of(spec.environment.name, groups, [env])
            record = partial(isolation.call, stack.enter_context(_recording(video.absolute(), env)))
        else:
            count = min(episodes, spec.actors.envs_per_actor or 1)
            envs = isolation.call(make_batch, spec.environment, groups, count, seed=seed)
            record = partial(lambda: None)
        envs = IsolatedBatch(envs, isolation)
        saved = runs.policy_notes(folder).get(wrapper_statistics.NOTE, "")
        wrapper_statistics.load(envs.normalizers, saved, frozen=True)
        stack.callback(envs.close)
        max_steps = (spec.evaluation or Evaluation()).max_episode_steps
        steps = evaluation(envs, policies, seed, episodes, max_steps, record)
        return play(steps, policies)


def _check_unchanged(environment: Environment, groups: Mapping[str, Group]) -> None:
    with contextlib.closing(make_one(environment)) as env:
        now = {agent: tuple(pair) for agent, pair in agents_of(env).items()}
    then = {agent: group[1:] for group in groups.values() for agent in group.agents}
    for agent in then | now:
        if then.get(agent) != now.get(agent):
            raise InputError(
                f"{environment.name} has changed since training: the spaces of {agent} were "
                f"{then.get(agent, 'absent')} and are {now.get(agent, 'absent')}"
            )


def _metrics(played: Episodes, episodes: int) -> dict[str, Any]:
    return {
        "episodes": episodes,
        "meanReturn": float(played.returns.mean()),
        "meanLength": float(played.lengths.mean()),
        "returns": played.returns.tolist(),
    }


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Simulators print banners, from Python and from C, which must not end up in the JSON."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(stdout, 1)
        os.close(stdout)


def _check_video(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--video: {path} must end in {' or '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"--video: there is no folder {path.parent}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"--video: cannot write to {path}")


@contextlib.contextmanager
def _recording(path: Path, env: Any) -> Iterator[Callable[[], None]]:
    ffmpeg = import_module("imageio_ffmpeg", "--video needs rljob's extra 'video'")
    fps = getattr(env, "metadata", {}).get("render_fps") or 30
    writer, shape = None, None

    def record() -> None:
        nonlocal writer, shape
        frame = _rendered(env)
        if writer is None:
            shape, settings = frame.shape, _FORMATS[path.suffix.lower()]
            writer = ffmpeg.write_frames(
                str(path.absolute()), shape[1::-1], fps=fps, macro_block_size=1, **settings
            )
            writer.send(None)
        if frame.shape != shape:
            raise InputError(f"--video: the frames' shape changed from {shape} to {frame.shape}")
        writer.send(frame)

    try:
        yield record
    finally:
        if writer:
            writer.close()


def _rendered(env: Any) -> np.ndarray:
    with contextlib.suppress(NotImplementedError):
        frame = np.asarray(env.render())
        if frame.ndim == 3 and frame.shape[2] == 3:
            return np.ascontiguousarray(frame, np.uint8)
    raise InputError("--video: the environment does not render RGB arrays")
