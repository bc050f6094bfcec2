"""YAML as plain data, without the traps.

Values are built from the parser's events, so no tag can run code. Scalars follow YAML 1.2: `1e-8`
is a number, `010` is ten, and `1:5` and `no` are text. Keys are always text, and may not repeat.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from mixsim.errors import InputError

MAX_BYTES = 500_000
MAX_DEPTH = 20
MAX_EXPANDED = 2 * MAX_BYTES  # characters, with every alias written out

Place = tuple[str, ...]
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Document:
    data: Any
    lines: dict[Place, int]  # where each key and list item starts


def read_yaml(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the {MAX_BYTES:,} bytes allowed. Is it really a config?")
    # Text pasted from a web page has no-break spaces, which YAML does not count as spaces.
    return parse_yaml(content.replace("\N{NO-BREAK SPACE}".encode(), b" "), str(path))


def parse_yaml(content: str | bytes, source: str) -> Document:
    """Parse one document. `source` names it in messages."""
    try:
        return _Builder(yaml.parse(content, Loader=yaml.SafeLoader), source).document()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{source}{line}: not valid YAML ({error.problem}). Check the brackets and colons "
            "there and just above, and indent with spaces, not tabs."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not readable text. Save it as YAML in UTF-8.") from error


def _line(event: Any) -> int:
    return event.start_mark.line + 1


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.style:  # quoted, or a block of text
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


class _Builder:
    def __init__(self, events: Iterator[Any], source: str) -> None:
        self.events, self.source = events, source
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, tuple[str, int]] = {}  # the value as JSON, and its depth
        self.expanded = self.deepest = 0

    def refuse(self, event: Any, problem: str) -> NoReturn:
        raise InputError(f"{self.source}, line {_line(event)}: {problem}")

    def document(self) -> Document:
        documents = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                documents.append(self.value(next(self.events), ()))
                if len(documents) > 1 and documents[-1] is not None:
                    self.refuse(event, "a second document starts here. Give it its own file.")
        return Document(documents[0] if documents else None, self.lines)

    def value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, _line(event))
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, place)
        if event.tag:
            self.refuse(event, f"tags such as {event.tag} are not allowed. Write the plain value.")
        outer, self.deepest = self.deepest, 0
        self.reach(event, len(place))
        if isinstance(event, yaml.MappingStartEvent):
            value: Any = self.mapping(place)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*place, str(i))) for i, item in enumerate(self.children())]
        else:
            value = _scalar(event)
        if event.anchor:
            self.anchors[event.anchor] = (
                self.spend(event, json.dumps(value)),
                self.deepest - len(place),
            )
        self.deepest = max(outer, self.deepest)
        return value

    def alias(self, event: Any, place: Place) -> Any:
        if event.anchor not in self.anchors:
            self.refuse(event, f"*{event.anchor} refers to nothing. Define &{event.anchor} first.")
        text, depth = self.anchors[event.anchor]
        self.reach(event, len(place) + depth)
        return json.loads(self.spend(event, text))  # a copy, so that `vary` changes one place only

    def reach(self, event: Any, depth: int) -> None:
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            self.refuse(event, f"values are nested more than {MAX_DEPTH} deep. Flatten them.")

    def spend(self, event: Any, text: str) -> str:
        self.expanded += len(text)
        if self.expanded > MAX_EXPANDED:
            self.refuse(event, f"aliases expand past {MAX_EXPANDED:,} characters. Use fewer.")
        return text

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, place: Place) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for event in self.children():
            if not isinstance(event, yaml.ScalarEvent):
                self.refuse(event, "a key must be a plain word or number.")
            key = (*place, event.value)
            if event.value in entries:
                first = self.lines[key]
                self.refuse(event, f"{'.'.join(key)} is already given on line {first}. Keep one.")
            self.lines[key] = _line(event)
            entries[event.value] = self.value(next(self.events), key)
            if event.value == "<<" and not isinstance(entries["<<"], dict):
                self.refuse(event, "<< merges one mapping, as in `<<: *name`.")
        return entries.pop("<<", {}) | entries
