"""Steps a job's environments and streams unrolls to its learner."""

import signal
import sys
from pathlib import Path

from rljob._runtime import process, serving
from rljob._runtime.machine import threads
from rljob.spec import load_stored_job


def main() -> None:
    parser = process.parser(__doc__)
    parser.add_argument("--learner", required=True, help="the learner's address")
    parser.add_argument("--group", default="", help="its group, if the job has groups of actors")
    parser.add_argument("--seat", type=int, default=0, help="its number among the job's actors")
    parser.add_argument("--crash-log", type=Path, help="write the stack of a crash or a hang here")
    parser.add_argument("--pulse", type=Path, help="touch this file at each heartbeat")
    arguments = parser.parse_args()
    # Process 1 of a container ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, _exit)
    process.start(arguments.supervised)

    from rljob._runtime.watchdog import Watchdog
    from rljob.usage.meter import Requests
    from rljob_actor import client
    from rljob_actor.actor import Actor
    from rljob_actor.health import Health
    from rljob_actor.metrics import ActorMetrics
    from rljob_actor.place import Place

    job = load_stored_job(arguments.job)
    if job.spec.actors.inference == "local":
        import torch

        torch.set_num_threads(threads.thread_count(unlimited=1))
    crash_log = arguments.crash_log.open("w") if arguments.crash_log else sys.stderr
    heartbeat = Watchdog(job.spec.actors.step_timeout_seconds, crash_log, arguments.pulse).heartbeat
    actor = Actor(
        job,
        Place(
            heartbeat,
            beside_learner=arguments.learner.startswith("unix:"),
            seat=arguments.seat,
            requests=Requests.told(),
        ),
        arguments.group,
    )
    health = Health(process.is_unproven())
    if arguments.metrics_port is not None:
        metrics = ActorMetrics(job.metadata.name, actor)
        serving.serve(arguments.metrics_port, metrics, lambda: health.has_simulator)
    process.settle()
    client.run(actor, arguments.learner, arguments.keys, health)


def _exit(number: int, _: object) -> None:
    # A second signal would break into the closing of the environments.
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


if __name__ == "__main__":
    main()
