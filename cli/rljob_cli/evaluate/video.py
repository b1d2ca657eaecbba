"""Recording episodes as a video."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rljob._runtime.imports import import_module
from rljob.errors import InputError

# A palette for each frame, since one for them all would hold the whole video in memory.
_PALETTE = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
_FORMATS: dict[str, dict[str, Any]] = {
    # H.264 needs sides of an even length.
    ".mp4": {"output_params": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"]},
    ".gif": {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", _PALETTE]},
}


def check_video(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--video: {path} must end in {' or '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"--video: there is no folder {path.parent}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"--video: cannot write to {path}")


@contextlib.contextmanager
def recording(path: Path, env: Any) -> Iterator[Callable[[], None]]:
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
