"""The compiler's process. It reads a request from each line, and answers with any trouble."""

import json
import os
import queue
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, TextIO

import torch

from rljob.execution import cache, lowering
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
    "cpp.min_chunk_size": 2**14,
    "fallback_random": True,
}


def build(request: cache.Request, scratch: Path) -> None:
    from torch._inductor import aot_compile, config
    from torch.fx.experimental.proxy_tensor import make_fx

    arguments = tuple(
        torch.empty_strided(shape, stride, dtype=getattr(torch, dtype))
        for dtype, shape, stride in request.arguments
    )
    torch.set_num_threads(request.threads)
    built = Path(tempfile.mkdtemp(dir=scratch), "step.so")
    options = _OPTIONS | {"cpp.threads": request.threads, "aot_inductor.output_path": str(built)}
    function = function_of(request.source)
    with config.patch(options), torch.no_grad():
        lowered = make_fx(
            lambda *given: function(*given), lowering.DECOMPOSITIONS, tracing_mode="fake"
        )(*arguments)
        aot_compile(torch.export.export(lowered, arguments).module(), arguments, options=options)
    for listed in built.parent.glob("*.json"):
        if nodes := json.loads(listed.read_text()).get("nodes"):
            raise RuntimeError(f"{nodes[0]['node']['target']} has no compiled form")
    cache.store(request, built)


def _answer(lines: queue.SimpleQueue[str], answers: TextIO, scratch: Path) -> None:
    while True:
        request, trouble = cache.Request(*json.loads(lines.get())), None
        try:
            build(request, scratch)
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
