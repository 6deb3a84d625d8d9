"""Our own records: JSON Lines, one object, an array, or `{"events": [...]}`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from fillgate.errors import InputError
from fillgate.importers import progress
from fillgate.importers.imported import Imported, ReadOptions, Row
from fillgate.importers.rows import Rows
from fillgate_schemas.wire import (
    JSON_DECODER,
    MAX_CONTROL_BYTES,
    MAX_NESTING,
    MAX_RECORD_BYTES,
    Document,
    nests_too_deeply,
)

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")  # Concatenated files keep their byte order marks.
_OTHER_FORMATS = {
    "ibkr": re.compile(r"\A\s*<"),
    "fix": re.compile(r"8=FIXT?\.\d"),
    "csv": re.compile(r"\A\s*[^\s{\[].*[,;\t]", re.DOTALL),
}
_TOO_DEEP = f"the record nests deeper than {MAX_NESTING} levels"


def read(data: bytes, name: str, options: ReadOptions) -> Imported:
    is_assumed = options.format is None
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        hint = "; if it is not JSON, give its --format" if is_assumed else ""
        raise InputError(f"{name} line {line}: the text is not UTF-8{hint}") from None
    start = text[:4096].lstrip("\ufeff")
    if is_assumed and not start.lstrip().startswith(("{", "[")):
        for other, pattern in _OTHER_FORMATS.items():
            if pattern.search(start):
                raise InputError(f"{name} line 1: this is not JSON; try --format {other}")
    return Imported(Rows(_Scanner(text, name, is_assumed).rows()))


class _Scanner:
    """Takes one value at a time, so that each record keeps its line number."""

    def __init__(self, text: str, name: str, is_assumed: bool) -> None:
        self._text, self._name = text, name
        self._hint = "; is --format missing?" if is_assumed else ""
        self._at, self._line = 0, 1
        self._reach = progress.stage(f"Reading {name}", len(text))
        self._events_at = 0
        """Where the word next comes, so that only an object near it is tried as a journal."""

    def rows(self) -> Iterator[Row]:
        while self._peek():
            if self._take("["):
                yield from self._items()
                continue
            where = self._where()
            value, source = self._packed_journal() or self._value(where)
            if isinstance(value, dict) and "events" in value and "scorecard" not in value:
                yield from self._events(value, where)
            else:
                yield _row(where, value, source)

    def _items(self) -> Iterator[Row]:
        for count in self._members("]"):
            where = f"{self._where()}, record {count}"
            yield _row(where, *self._value(where))

    def _members(self, end: str) -> Iterator[int]:
        """Stops at the start of each, and gives its number."""
        count = 0
        while not self._take(end):
            if count and not self._take(","):
                raise InputError(f"{self._where()}: not valid JSON: expecting ',' or '{end}'")
            self._peek()
            yield (count := count + 1)

    def _packed_journal(self) -> tuple[Document, str] | None:
        """Takes a journal's events one at a time. None for anything else, or one with a flaw."""
        if 0 <= self._events_at <= self._at:
            self._events_at = self._text.find('"events"', self._at)
        if not 0 < self._events_at - self._at < MAX_CONTROL_BYTES:
            return None
        start = self._at, self._line
        with suppress(InputError):
            journal = dict(self._field() for _ in self._members("}")) if self._take("{") else {}
            if "events" in journal and "scorecard" not in journal:
                return journal, ""
        self._at, self._line = start
        return None

    def _field(self) -> tuple[str, object]:
        key, _ = self._value("")
        if not isinstance(key, str) or not self._take(":"):
            raise InputError("not valid JSON")
        if self._peek() != "[" or key != "events":
            return key, self._value("")[0]
        self._take("[")
        return key, Rows(self._event(count, self._value("")[0]) for count in self._members("]"))

    def _events(self, journal: Document, where: str) -> Iterator[Row]:
        events = journal["events"]
        if isinstance(events, list):
            events = (self._event(*each) for each in enumerate(journal["events"], 1))
        elif not isinstance(events, Rows):
            raise InputError(f"{where}: events must be a list")
        for row in events:
            if "agent" in journal:
                row.document.setdefault("agent", journal["agent"])
            yield row

    def _event(self, count: int, event: object) -> Row:
        place = f"{self._name} event {count}"
        try:
            source = json.dumps(event, default=str, ensure_ascii=False, separators=(",", ":"))
        except RecursionError:
            raise InputError(f"{place}: {_TOO_DEEP}") from None
        return _row(place, event, source)

    def _value(self, where: str) -> tuple[object, str]:
        start = self._at
        try:
            value, end = JSON_DECODER.raw_decode(self._text, start)
        except RecursionError:
            raise InputError(f"{where}: {_TOO_DEEP}") from None
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
            hint = "" if self._text.startswith("{", start) else self._hint
            raise InputError(f"{where}: not valid JSON: {cause}{hint}") from None
        self._move(end)
        self._reach(end)
        return value, self._text[start:end]

    def _peek(self) -> str:
        if space := _SPACE.match(self._text, self._at):
            self._move(space.end())
        return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _where(self) -> str:
        return f"{self._name} line {self._line}"


def _row(where: str, value: object, source: str) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{where}: the record is not a JSON object")
    size = len(source.encode(errors="replace"))
    limit = MAX_CONTROL_BYTES if "policy" in value else MAX_RECORD_BYTES
    if size > limit:
        raise InputError(f"{where}: the record has {size} bytes; the limit is {limit}")
    if nests_too_deeply(source):
        raise InputError(f"{where}: {_TOO_DEEP}")
    return Row(where, value)
