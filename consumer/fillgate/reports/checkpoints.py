"""Reads the checkpoints that an auditor has kept outside the log."""

from collections.abc import Iterable
from operator import attrgetter

from pydantic import ValidationError

from fillgate.audit.proof import has_valid_seal
from fillgate.errors import InputError
from fillgate.importers import ReadOptions, read_file
from fillgate_schemas import wire
from fillgate_schemas.audit import CheckpointRecord


def load_checkpoints(file: str) -> list[CheckpointRecord]:
    checkpoints = []
    for where, document in read_file(file, ReadOptions(format="json")).rows:
        try:
            checkpoint = CheckpointRecord.model_validate(document)
        except ValidationError:
            raise InputError(
                f"{where}: not a checkpoint, as `fillgate audit --type checkpoint --json` prints"
            ) from None
        if not has_valid_seal(checkpoint):
            raise InputError(f"{where}: this checkpoint's signature does not verify")
        checkpoints.append(checkpoint)
    if not checkpoints:
        raise InputError(f"{file}: it holds no checkpoint")
    return without_repeats(checkpoints)


def without_repeats(checkpoints: Iterable[CheckpointRecord]) -> list[CheckpointRecord]:
    """A daily job may append the same ones again."""
    return list({wire.encode(each): each for each in checkpoints}.values())


def newest_of_each_partition(checkpoints: Iterable[CheckpointRecord]) -> list[CheckpointRecord]:
    return list(
        {each.partition: each for each in sorted(checkpoints, key=attrgetter("seq"))}.values()
    )
