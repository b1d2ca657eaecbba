"""A process that trains one job after another, each as `--single-process` would.

Each line of its input names a manifest, a run's folder and a log. It answers each with a result.
"""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path

from rljob._redaction import output
from rljob._runtime.process import redirected
from rljob._runtime.signals import caught_signals
from rljob.experiments.trials.local import in_this_process
from rljob.spec import load_stored_job


def main() -> None:
    signals, requests = caught_signals(), queue.SimpleQueue[str]()
    backend = in_this_process(with_workers=True)
    # A simulator may print, or read its input, at any time.
    asked, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    output.install()

    def listen() -> None:
        for line in asked:
            requests.put(line)
        # The system closes the parent's end of the pipe however the parent dies.
        signals.append(signal.SIGTERM)
        requests.put("")

    threading.Thread(target=listen, name="lifeline", daemon=True).start()
    while line := requests.get():
        manifest, folder, log_path = map(Path, json.loads(line))
        with log_path.open("ab", 0) as log, redirected(1, log.fileno()), redirected(2, 1):
            result = backend.train(load_stored_job(manifest), folder, lambda _: not signals, log)
            sys.stdout.flush()
        print(result.to_json(), file=answers, flush=True)


if __name__ == "__main__":
    main()
