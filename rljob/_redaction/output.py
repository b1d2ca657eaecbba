"""Taking credentials out of messages, logs and tracebacks."""

import logging
import re
import sys
import threading
import traceback
from typing import Any
from urllib.parse import quote, unquote

from rljob._redaction.recognition import MASK, REFERENCE, replaced_in_text

# A shorter value would match all over a message, and is no secret.
_SHORTEST = 4

_known: dict[str, str] = {}


def remember(value: str, reference: str) -> None:
    """From now on the reference is printed in its place, however a library has spelled it."""
    if len(value) >= _SHORTEST:
        spellings = (value, repr(value)[1:-1], quote(value, safe=""), unquote(value))
        _known.update(dict.fromkeys(spellings, reference))


def redact(text: str) -> str:
    if known := dict(_known):
        values = map(re.escape, sorted(known, key=len, reverse=True))
        text = re.sub("|".join((REFERENCE.pattern, *values)), lambda m: known.get(m[0], m[0]), text)
    return replaced_in_text(text, lambda found: found if REFERENCE.search(found) else MASK)


def install() -> None:
    """For a process of rljob's own. It covers every library's logs, and any uncaught error."""
    logging.setLogRecordFactory(_Record)
    sys.excepthook = lambda _kind, error, _frames: _print(error)
    threading.excepthook = lambda hook: _print(hook.exc_value)


class _Record(logging.LogRecord):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.exc_info:
            self.exc_text = _traceback(self.exc_info[1]).rstrip()

    def getMessage(self) -> str:
        return redact(super().getMessage())


def _print(error: BaseException | None) -> None:
    if not isinstance(error, SystemExit):
        sys.stderr.write(_traceback(error))


def _traceback(error: BaseException | None) -> str:
    return redact("".join(traceback.format_exception(error))) if error else ""
