"""The errors that rljob explains in one line, with no traceback."""

import contextlib
import difflib
import logging
import sys
from collections.abc import Iterable, Iterator

from rljob._redaction.output import redact

JOURNAL = logging.Logger("journal")
"""For a run's log alone. It takes what is shown in some other way, and is not passed on."""
JOURNAL.addHandler(logging.NullHandler())


class _Redacted(Exception):
    """Its message often quotes a URI or a library's error, and never shows a credential."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(redact(str(each)) for each in args))


class InputError(_Redacted, ValueError):
    """A mistake of the user's. The message names the field or the cause."""


class TrainingError(_Redacted, RuntimeError):
    """A value that training cannot go on from, such as a NaN. The message names its source."""


class SimulatorError(_Redacted, RuntimeError):
    """A simulator has crashed, hung or raised an error, which a new copy of it may not."""


class StorageError(_Redacted):
    """The storage's trouble and not the job's, so another try may not meet it."""


@contextlib.contextmanager
def about(subject: str) -> Iterator[None]:
    """Puts a field or an option before the message of an `InputError` that does not know of it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def warn(text: str) -> None:
    """Tells the user of something that does not stop the work."""
    print(f"warning: {text}", file=sys.stderr)
    JOURNAL.warning("%s", text)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest known word, or nothing."""
    matches = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {matches[0]}?" if matches else ""
