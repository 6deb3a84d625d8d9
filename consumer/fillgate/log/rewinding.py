"""Takes back what a fast clock stamped on an embedded log."""

from pathlib import Path
from typing import NamedTuple

from fillgate.log.logfile import LogFile
from fillgate.log.port import TopicPartition
from fillgate_schemas.records import Outgoing

_FROM_OFFSET = "WHERE topic = ? AND partition = ? AND offset >= ?"


class Rewinding(NamedTuple):
    now_ms: int
    keep_as: Path
    """Where the whole log is saved first."""
    remove_from: dict[TopicPartition, int]
    restamp_from: dict[TopicPartition, int]
    """From these offsets on, a receipt time after `now_ms` becomes `now_ms`."""
    append: list[Outgoing]


def rewind_file(file: LogFile, rewinding: Rewinding) -> None:
    """The edit is one transaction. No offset is used again, so readers can go on."""
    file.save_copy(rewinding.keep_as)
    now_ms = rewinding.now_ms
    with file.writing() as database:
        for source, offset in rewinding.remove_from.items():
            database.execute(f"DELETE FROM records {_FROM_OFFSET}", (*source, offset))
        for source, offset in rewinding.restamp_from.items():
            database.execute(
                f"UPDATE records SET received_ms = ? {_FROM_OFFSET} AND received_ms > ?",
                (now_ms, *source, offset, now_ms),
            )
        file.insert(rewinding.append, now_ms)
