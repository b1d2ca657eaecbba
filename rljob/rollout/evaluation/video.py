"""Recording episodes as a video."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rljob._runtime.user_code.imports import import_module
from rljob.errors import InputError
from rljob.storage import outputs

# A palette for each frame, since one for them all would hold the whole video in memory.
_PALETTE = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
# H.264 needs sides of an even length.
_EVEN = "pad=ceil(iw/2)*2:ceil(ih/2)*2"
_SMALL = (
    "fps=10,scale='min(240,iw)':-1,split[a][b];[a]palettegen=64[p];[b][p]paletteuse=dither=none"
)
_EXTRA = "videos need rljob's extra 'video'"
_FORMATS = {
    ".mp4": ("-vcodec", "libx264", "-pix_fmt", "yuv420p", "-crf", "25", "-vf", _EVEN),
    ".gif": ("-vcodec", "gif", "-pix_fmt", "pal8", "-vf", _PALETTE),
}


class NoPicture(InputError):
    """The environment does not draw itself."""


def preview(video: Path, gif: Path) -> None:
    """Its first seconds in a small size, as TensorBoard can show them."""
    program = import_module("imageio_ffmpeg", _EXTRA).get_ffmpeg_exe()
    command = [program, "-v", "error", "-t", "20", "-i", video, "-vf", _SMALL, "-y", gif]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True)


def check_video(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--video: {path} must end in {' or '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise InputError(f"--video: there is no folder {path.parent}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"--video: cannot write to {path}")


@contextlib.contextmanager
def recording(path: Path, env: Any) -> Iterator[Callable[[], None]]:
    """It runs ffmpeg itself, since imageio does not say when that fails to finish the file."""
    program = import_module("imageio_ffmpeg", _EXTRA)
    fps = getattr(env, "metadata", {}).get("render_fps") or 30
    ffmpeg: subprocess.Popen[bytes] | None = None
    shape: tuple[int, ...] = ()

    def record() -> None:
        nonlocal ffmpeg, shape
        frame = _rendered(env)
        if ffmpeg is None:
            shape = frame.shape
            raw = ("-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{shape[1]}x{shape[0]}")
            command = [program.get_ffmpeg_exe(), "-v", "error", *raw, "-r", str(fps), "-i", "-"]
            command += [*_FORMATS[path.suffix.lower()], "-y", staged.absolute()]
            ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=complaints)
            stack.callback(ffmpeg.communicate)
        if frame.shape != shape:
            raise InputError(f"--video: the frames' shape changed from {shape} to {frame.shape}")
        try:
            assert ffmpeg.stdin
            ffmpeg.stdin.write(frame.data)
        except BrokenPipeError:
            raise failure() from None

    def failure() -> InputError:
        stack.close()
        complaints.seek(0)
        cause = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
        return InputError(f"--video: cannot write to {path}: {cause or 'ffmpeg has failed'}")

    with (
        outputs.replacing(path) as staged,
        tempfile.TemporaryFile() as complaints,
        contextlib.ExitStack() as stack,
    ):
        yield record
        stack.close()
        if ffmpeg and ffmpeg.returncode:
            raise failure()


def _rendered(env: Any) -> np.ndarray:
    with contextlib.suppress(NotImplementedError):
        frame = np.asarray(env.render())
        if frame.ndim == 3 and frame.shape[2] == 3:
            return np.ascontiguousarray(frame, np.uint8)
    raise NoPicture("--video: the environment does not render RGB arrays")
