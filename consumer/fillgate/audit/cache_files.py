"""SQLite files that hold only what can be read from the log again."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

logger = structlog.get_logger()


class CacheError(Exception):
    """Such a file failed or is damaged. The work must be done again without what it held."""


class DatabaseError(CacheError):
    """It was an SQLite file that failed."""


def open_cache(path: Path, schema: str, wait_s: float = 0) -> sqlite3.Connection | None:
    """A damaged file is made afresh. None if it is locked or can't be written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            return connect(path, schema, wait_s)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):  # Locked or unwritable, not damaged.
                raise
            path.unlink()
            return connect(path, schema, wait_s)
    except (OSError, sqlite3.Error) as error:
        logger.warning("the index can't be kept", path=str(path), cause=str(error))
        return None


def connect(path: Path | str, schema: str, wait_s: float = 0) -> sqlite3.Connection:
    """An empty path makes a temporary file."""
    db = sqlite3.connect(path, timeout=wait_s, check_same_thread=False)
    try:
        db.executescript(schema)
    except sqlite3.Error:
        db.close()
        raise
    return db


@contextmanager
def as_cache_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise DatabaseError(str(error)) from error
