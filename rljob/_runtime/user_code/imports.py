"""Finding and calling the code that a manifest names."""

import contextlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from types import ModuleType, TracebackType
from typing import Any

from rljob._credentials import revealed
from rljob._redaction.output import redact
from rljob.errors import InputError, SimulatorError, TrainingError, suggestion

LOCAL_MODULE = "__local__"
"""Stands for objects that have no name to be imported by, such as a closure."""

OUR_PACKAGES = {"rljob", "rljob_proto", "rljob_actor", "rljob_learner", "rljob_cli"}


def import_module(name: str, hint: str = "") -> ModuleType:
    if name.startswith("."):
        raise InputError(f"{name} is not a module's name: write it as `import` takes it")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        # A module that is there but cannot import another keeps its traceback.
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        hint = hint or "put it in the current folder or on PYTHONPATH"
        raise InputError(f"there is no module named {name}: {hint}") from None


def import_object(path: str) -> Any:
    """What `module:name` stands for."""
    module, _, attributes = path.partition(":")
    if module in ("__main__", LOCAL_MODULE) and not hasattr(
        sys.modules.get(module), attributes.split(".")[0]
    ):
        raise InputError(
            f"{attributes} was defined in the notebook or script that trained, and is not here: "
            "define it there again, or move it to a module and name that in its place"
        )
    found: Any = import_module(module)
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            raise InputError(f"{module} has no {attributes}{suggestion(attribute, dir(found))}")
        found = getattr(found, attribute)
    return found


def path_of(value: Any) -> str | None:
    """What `import_object` finds the value by, if anything does. It imports nothing."""
    name = getattr(value, "__qualname__", "")
    found: Any = sys.modules.get(getattr(value, "__module__", None) or "")
    path = f"{getattr(found, '__name__', '')}:{name}"
    for attribute in name.split("."):
        found = getattr(found, attribute, None)
    return path if found is value and path.isascii() else None


def lend(objects: Mapping[str, Any]) -> None:
    """Lets this process import them from `LOCAL_MODULE`."""
    vars(sys.modules.setdefault(LOCAL_MODULE, ModuleType(LOCAL_MODULE))).update(objects)


def import_subclass(path: str, base: type, base_name: str) -> Any:
    found = import_object(path)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{path} must be a subclass of {base_name}")
    return found


def call(name: str, function: Callable[..., Any], *args: Any, kwargs: Mapping[str, Any]) -> Any:
    """Calls `function` with a manifest's `kwargs`. Any that it does not take are a mistake."""
    kwargs = {key: revealed(value) for key, value in kwargs.items()}
    try:
        # A compiled function may have no signature.
        with contextlib.suppress(ValueError):
            inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise InputError(f"{name}: {error}") from None
    return function(*args, **kwargs)


def explain(error: Exception) -> str:
    """One line for an error of ours; for any other, the traceback from where our code ends."""
    if isinstance(error, InputError | SimulatorError | TrainingError):
        return str(error)
    frames = error.__traceback__
    while frames and _package(frames) in OUR_PACKAGES:
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return redact("".join(lines))


def _package(frames: TracebackType) -> str:
    return str(frames.tb_frame.f_globals.get("__package__")).partition(".")[0]
