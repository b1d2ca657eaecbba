"""YAML or JSON to the plain values that kubectl would send, and back."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from rljob._redaction.output import redact
from rljob._redaction.recognition import may_hold_a_credential
from rljob.errors import InputError
from rljob.spec.parsing.scalars import resolve
from rljob.spec.parsing.values import MAX_BYTES, MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_MANY, Sender

_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
_SEPARATOR = re.compile(r"^---(.*)\n", re.MULTILINE)
_NOT_SPACE = re.compile(r"\S")

Warn = Callable[[str], None]


def ignore(warning: str) -> None:
    pass


def read_documents(data: bytes, warn: Warn = ignore) -> list[Any]:
    """Every document of a file, the null ones as None."""
    if len(data) > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes")
    text = data.decode(json.detect_encoding(data), errors="replace")
    documents = _read_json(text, warn) or _read_yaml(text, warn)
    sender = Sender()
    return [sender.copy(document) for document in documents]


def write_document(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def _read_json(text: str, warn: Warn) -> list[Any]:
    """A run of JSON objects, which YAML cannot always read; nothing if the text is not that."""
    repeated: list[str] = []

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        repeated.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        return dict(pairs)

    decoder = json.JSONDecoder(parse_constant=str, object_pairs_hook=mapping)
    documents, position = [], 0
    while start := _NOT_SPACE.search(text, position):
        if start[0] != "{":
            return []
        try:
            document, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            return []
        documents.append(document)
    for key in repeated:
        warn(_given_twice(key))
    return documents


def _given_twice(key: str) -> str:
    hint = "; put a line with --- between two manifests" if key == "apiVersion" else ""
    return f"{key[:80]} is given twice, and only the last one counts{hint}"


def _read_yaml(text: str, warn: Warn) -> list[Any]:
    # kubectl ends the last line and cuts the file at `---` before any parser sees it.
    first, *rest = _SEPARATOR.split(text.removesuffix("\n") + "\n")
    composer = _Composer(warn)
    documents = composer.read(first, line=1)
    line = 1 + first.count("\n")
    for remark, part in zip(rest[::2], rest[1::2], strict=True):
        if remark.strip()[:1] not in ("", "#"):
            raise InputError(f"line {line}: only a comment may follow ---")
        documents += composer.read(part, line + 1)
        line += 1 + part.count("\n")
    return documents


class _Composer:
    """Builds values from the parser's events. An alias shares its anchor's value."""

    def __init__(self, warn: Warn) -> None:
        self._values, self._warn = 0, warn

    def read(self, text: str, line: int) -> list[Any]:
        self._count(1)
        self._first_line = line
        self._anchors: dict[str, Any] = {}
        self._events = yaml.parse(text, Loader=yaml.CSafeLoader)
        try:
            return [
                self._value(next(self._events), depth=0, in_flow=False)
                for event in self._events
                if isinstance(event, yaml.DocumentStartEvent)
            ]
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error, text) from None
        except yaml.reader.ReaderError as error:
            line += text.encode()[: error.position].count(b"\n")
            raise InputError(f"line {line}: not valid YAML: {error.reason}") from None

    def _syntax_error(self, error: yaml.MarkedYAMLError, text: str) -> InputError:
        mark, context = error.problem_mark, error.context_mark
        assert mark is not None
        if text.startswith("%"):
            return InputError(f"line {self._first_line}: kubectl takes no % directive")
        cause = str(error.problem)
        if context is not None and context.line != mark.line:
            cause += f" {error.context} from line {self._first_line + context.line}"
        before, after = text[: mark.index], text[mark.index :]
        left, right = before.rpartition("\n")[2], after.partition("\n")[0]
        if (line := left[-40:] + right[:40].rstrip()) and not may_hold_a_credential(left + right):
            cause += f", at {line!r}"
        if after.startswith("{env:") and before.endswith("$"):
            cause += "; inside brackets, ${env:NAME} needs quotes"
        elif after.startswith("\t"):
            cause += "; indent with spaces, not tabs"
        elif "\xa0" in before:
            number = self._first_line + before.count("\n", 0, before.rindex("\xa0"))
            cause += f"; line {number} has a no-break space, which YAML takes for a letter"
        where = f"line {self._first_line + mark.line}, column {mark.column + 1}"
        return InputError(f"{where}: not valid YAML: {cause}")

    def _refuse(self, event: Any, cause: str) -> InputError:
        return InputError(f"line {self._first_line + event.start_mark.line}: {cause}")

    def _count(self, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise InputError(TOO_MANY)

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _value(self, event: Any, depth: int, in_flow: bool) -> Any:
        if depth > MAX_DEPTH:
            raise self._refuse(event, TOO_DEEP)
        self._count(1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                cause = f"*{event.anchor} names no anchor that ends before it in this document"
                raise self._refuse(event, cause)
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, in_flow)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(e, depth + 1, bool(event.flow_style)) for e in self._children()]
        else:
            value = self._mapping(depth + 1, event.flow_style)
        if event.anchor is not None:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, depth: int, in_flow: bool) -> dict[str, Any]:
        # To kubectl the last of two equal keys wins, even when a merge brings it.
        mapping: dict[str, Any] = {}
        written = set()
        for event in self._children():
            key = self._value(event, depth, in_flow)
            value = self._value(next(self._events), depth, in_flow)
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and not event.style:
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._refuse(event, "<< takes a mapping or a list of mappings")
                    self._count(len(source) + 1)
                    mapping |= source
            elif isinstance(key, str | int | float):
                if not isinstance(key, str):
                    key = f"{key:g}" if isinstance(key, float) else json.dumps(key)
                if key in written:
                    self._warn(str(self._refuse(event, _given_twice(key))))
                mapping[key] = value
                written.add(key)
            else:
                raise self._refuse(event, "a key must be text or a number")
        return mapping

    def _scalar(self, event: yaml.ScalarEvent, in_flow: bool) -> Any:
        text = event.value
        if in_flow and not event.style and "?" in text:
            cause = f"inside brackets, kubectl needs quotes around {redact(text)[:80]!r}"
            raise self._refuse(event, cause)
        if event.tag is None:
            return text if event.style else resolve(text)
        kind = event.tag.removeprefix(_TAG)
        if kind == "binary":
            raise self._refuse(event, "!!binary is not supported")
        if kind not in _TAGGED_TYPES:
            return text
        if type(value := resolve(text)) not in _TAGGED_TYPES[kind]:
            raise self._refuse(event, f"{text[:80]!r} is not a !!{kind}")
        return value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only double quotes can escape YAML's other line breaks, which would come back as spaces.
        quoted = resolve(data) != data or not data.isprintable()
        return self.represent_scalar(f"{_TAG}str", data, style='"' if quoted else None)


_Dumper.add_representer(str, _Dumper.represent_str)
