"""Hearing all that a process logs or warns of, while it is still shown as before."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from rljob._redaction.output import redact
from rljob.errors import JOURNAL

FORMAT = "%(asctime)s %(levelname)s %(message)s"
TELLING = ("rljob_actor", "rljob_learner", "rljob.execution", "rljob.rollout")
"""The loggers that tell of more than trouble."""
_LONGEST = 8000


class _Listener(logging.Handler):
    def __init__(self, hear: Callable[[str], None], level: int, form: str) -> None:
        super().__init__(level)
        self.setFormatter(logging.Formatter(form))
        self._hear = hear

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._hear(redact(self.format(record))[:_LONGEST].encode(errors="replace").decode())
        except Exception:
            self.handleError(record)


@contextlib.contextmanager
def heard(
    hear: Callable[[str], None], level: int = logging.INFO, form: str = FORMAT
) -> Iterator[None]:
    """`hear` may be called from any thread."""
    root, listener, show = logging.getLogger(), _Listener(hear, level, form), warnings.showwarning

    def show_and_tell(message: Warning | str, category: type[Warning], *where: Any) -> None:
        JOURNAL.warning("%s: %s", category.__name__, message)
        show(message, category, *where)

    with contextlib.ExitStack() as undoing:
        handled = [(root, listener), (JOURNAL, listener)]
        if not root.handlers and logging.lastResort:
            # Python shows warnings by itself only for as long as there is no handler.
            handled.append((root, logging.lastResort))  # type: ignore[arg-type]
            for logger in map(logging.getLogger, TELLING):
                undoing.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.INFO)
        for logger, handler in handled:
            logger.addHandler(handler)
            undoing.callback(logger.removeHandler, handler)
        warnings.showwarning = show_and_tell  # type: ignore[assignment]
        undoing.callback(setattr, warnings, "showwarning", show)
        yield
