"""Where the files that are worked out from a log are kept."""

import os
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from fillgate.log import LogSettings, kafka_servers
from fillgate_schemas.topics import Topic


@dataclass(frozen=True)
class Folders:
    state: Path
    snapshots: Path
    """The gate's. Other commands add nothing to them, and delete only a pack that is damaged."""

    @classmethod
    def of(cls, location: str, state_dir: Path | None, snapshot_dir: Path | None = None) -> Self:
        """Each log has its own, as the audit of one would reject the snapshots of another."""
        if kafka_servers(location):
            identity = f"{location} {LogSettings().topic_name(Topic.AUDIT)}"
        else:
            identity = str(Path(location).resolve())
        base = state_dir or user_cache_path("fillgate") / "state"
        state = base / sha256(os.fsencode(identity)).hexdigest()[:16]
        return cls(state, snapshot_dir or state / "snapshots")

    @property
    def index(self) -> Path:
        """The commands' read model. A running gate keeps another."""
        return self.state / "index"

    @property
    def replay(self) -> Path:
        return self.state / "replay"
