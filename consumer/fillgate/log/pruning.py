"""Deletes the heartbeats and repeated states that no reader of an embedded log needs any more."""

from fillgate.log.logfile import LogFile
from fillgate_schemas.gates import HEARTBEAT_PREFIX, STATE_PREFIX
from fillgate_schemas.topics import Topic

# Release 1.0.0 passes over a table that it does not know, so the file's format is the same.
_TABLE = "CREATE TABLE IF NOT EXISTS pruned (partition INTEGER PRIMARY KEY, offset INTEGER)"
_DELETE = """
    DELETE FROM records WHERE topic = ? AND partition = ? AND offset >= ? AND offset < ?
    AND (instr(value, ?) = 1 OR instr(value, ?) = 1)
"""


def prune_file(file: LogFile, partition: int, before: int) -> None:
    """The first call only notes where to start, so what an earlier release wrote is kept."""
    with file.writing() as database:
        database.execute(_TABLE)
        query = "SELECT max(offset) FROM pruned WHERE partition = ?"
        start = database.execute(query, (partition,)).fetchone()[0]
        if start is not None:
            prefixes = (HEARTBEAT_PREFIX, STATE_PREFIX)
            database.execute(_DELETE, (Topic.GATES, partition, start, before, *prefixes))
        database.execute("REPLACE INTO pruned VALUES (?, ?)", (partition, max(before, start or 0)))
