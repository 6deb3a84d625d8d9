"""Checks that the gate itself wrote the audit chain, and that none of it is missing.

Replay alone can't show either, because anyone who can write the log can compute a new chain or
cut the old one short. A signature rules out the first, and a checkpoint kept elsewhere the second.
"""

from collections.abc import Sequence
from operator import attrgetter

from fillgate.errors import DifferenceError
from fillgate_core.claims.signatures import is_signed_by
from fillgate_schemas import wire
from fillgate_schemas.audit import CheckpointRecord


def has_valid_seal(checkpoint: CheckpointRecord) -> bool:
    """Whether its signature, if it has one, is by the key that it names."""
    seal = checkpoint.seal
    unsealed = wire.encode(checkpoint.model_copy(update={"seal": None}))
    return seal is None or is_signed_by(seal.public_key, seal.signature, unsealed)


class CheckpointVerifier:
    """Checks one partition's checkpoints against the given keys and the kept checkpoints."""

    def __init__(
        self, partition: int, public_keys: Sequence[str], kept: Sequence[CheckpointRecord]
    ) -> None:
        self._where = f"audit partition {partition}"
        self._public_keys = public_keys
        # Two may differ and have one seq, if the log was rewritten between keeping them.
        self._unseen = {wire.encode(each): each for each in kept if each.partition == partition}
        self._signed_records = 0
        self._first_without_key: int | None = None

    def add(self, checkpoint: CheckpointRecord) -> None:
        """Takes the next checkpoint, which replay has already verified."""
        self.stop_looking_for(checkpoint)
        if checkpoint.seal and checkpoint.seal.public_key in self._public_keys:
            self._signed_records, self._first_without_key = checkpoint.seq + 1, None
        elif self._first_without_key is None:
            self._first_without_key = checkpoint.seq

    def stop_looking_for(self, checkpoint: CheckpointRecord) -> None:
        if self._unseen:
            self._unseen.pop(wire.encode(checkpoint), None)

    def skip_before(self, seq: int) -> tuple[CheckpointRecord | None, int]:
        """For a replay that began there. Of the kept checkpoints before it, only the newest must
        still be found. Returns that one, and how many are left out.
        """
        earlier = sorted(
            (each for each in self._unseen.values() if each.seq < seq), key=attrgetter("seq")
        )
        left_out = [each for each in earlier if each.seq < earlier[-1].seq]
        for each in left_out:
            self.stop_looking_for(each)
        return earlier[-1] if earlier else None, len(left_out)

    def conclude(self, records: int) -> int:
        """Raises `DifferenceError`, or returns how many of the last records are not yet signed."""
        if self._unseen:
            seq = min(each.seq for each in self._unseen.values())
            cause = "was rewritten" if seq < records else f"was cut short, to {records} records"
            raise DifferenceError(f"{self._where} {cause}: it lacks the kept checkpoint, seq {seq}")
        if not self._public_keys:
            return 0
        if self._first_without_key is not None:
            raise DifferenceError(
                f"{self._where}, seq {self._first_without_key}: this checkpoint and all after it "
                "are not signed by the given key"
            )
        if not self._signed_records:
            raise DifferenceError(f"{self._where}: no checkpoint is signed by the given key")
        return records - self._signed_records
