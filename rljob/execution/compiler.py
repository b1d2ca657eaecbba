"""The compiler's process. Each line asks for a package, and is answered with any trouble."""

import contextlib
import json
import os
import queue
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO
from unittest import mock

import torch

from rljob.execution import cache, lowering
from rljob.execution.packages import MOST_AXES
from rljob.execution.programs import function_of

_OPTIONS: dict[str, Any] = {
    # Precompiled headers take longer to make than they save on a job's few steps.
    "aot_inductor.precompile_headers": False,
    "aot_inductor.enable_line_tables": False,
    "aot_inductor.enable_frame_pointer": False,
    "compile_threads": 1,
    # It would try each instruction set with a program of its own, for several seconds.
    "cpp.vec_isa_ok": True,
    "cpp.enable_floating_point_contract_flag": "fast",
    # They leave a loop scalar if it reads a few values with a stride, however costly its body.
    "cpp.enable_tiling_heuristics": False,
    "cpp.use_decompose_tanh": True,
    "cpp.min_chunk_size": 2**14,
    "fallback_random": True,
}
# On AMD's processors MKL does not use AVX-512, and Inductor's own products are twice as fast.
_WITH_TEMPLATES: dict[str, Any] = {
    "max_autotune_gemm": True,
    "max_autotune_gemm_backends": "ATEN,CPP",
    "epilogue_fusion": False,
    # Without this flag, g++ writes each product's sums to memory at every turn of its loop.
    "cpp.march": "native -fno-tree-loop-distribute-patterns",
    "aot_inductor.allow_stack_allocation": True,
}
_MOST_STACK_BYTES = 2**20


def build(request: cache.Request, path: Path, scratch: Path) -> None:
    torch.set_num_threads(request.threads)
    built = Path(tempfile.mkdtemp(dir=scratch), "step.so")
    if _has_slow_products():
        # This leans on Inductor's insides, which another version of torch may have changed.
        with contextlib.suppress(Exception):
            with _own_products():
                _compile(request, built, templates=True)
            return cache.store(built, path)
    _compile(request, built, templates=False)
    cache.store(built, path)


@contextlib.contextmanager
def _own_products() -> Iterator[None]:
    """A step that calls no library then keeps its tensors on the stack, and allocates nothing."""
    from torch._inductor.codegen import common, cpp_wrapper_cpu_array_ref as on_stack

    common.init_backend_registration()
    with (
        # With one choice left nothing is timed, so every build gives the same numbers.
        mock.patch("torch._inductor.kernel.bmm.use_aten_gemm_kernels", return_value=False),
        mock.patch.object(on_stack, "MAX_STACK_ALLOCATION_SIZE", _MOST_STACK_BYTES),
        mock.patch.object(
            common.device_codegens["cpu"], "cpp_wrapper_codegen", on_stack.CppWrapperCpuArrayRef
        ),
    ):
        yield


def _has_slow_products() -> bool:
    about = Path("/proc/cpuinfo")
    is_amd = about.exists() and "AuthenticAMD" in about.read_text()
    return is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _compile(request: cache.Request, built: Path, templates: bool) -> None:
    from torch._inductor import aot_compile, config
    from torch.fx.experimental.proxy_tensor import make_fx

    arguments = tuple(
        torch.empty_strided(shape, stride, dtype=getattr(torch, dtype))
        for dtype, shape, stride in request.arguments
    )
    wanted = _OPTIONS | (_WITH_TEMPLATES if templates else {})
    wanted |= {"cpp.threads": request.threads, "aot_inductor.output_path": str(built)}
    if templates and all(each.is_contiguous() and each.ndim <= MOST_AXES for each in arguments):
        # The package then takes addresses, and not new handles at each call.
        wanted["aot_inductor.use_minimal_arrayref_interface"] = True
    known = config.get_config_copy()
    options = {name: value for name, value in wanted.items() if name in known}
    function = function_of(request.source)
    with config.patch(options), torch.no_grad():
        lowered = make_fx(lambda *given: function(*given), tracing_mode="fake")(*arguments)
        lowering.rewrite(lowered.graph, templates and options == wanted)
        lowered.recompile()
        aot_compile(torch.export.export(lowered, arguments).module(), arguments, options=options)
    for listed in built.parent.glob("*.json"):
        if nodes := json.loads(listed.read_text()).get("nodes"):
            raise RuntimeError(f"{nodes[0]['node']['target']} has no compiled form")


def _answer(lines: queue.SimpleQueue[str], answers: TextIO, scratch: Path) -> None:
    while True:
        (request, path), trouble = json.loads(lines.get()), None
        try:
            build(cache.Request(*request), Path(path), scratch)
        except Exception as error:
            trouble = f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
        print(json.dumps(trouble), file=answers, flush=True)


def main(scratch: Path) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_answer, args=(lines, answers, scratch), daemon=True).start()
    for line in sys.stdin:
        lines.put(line)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
