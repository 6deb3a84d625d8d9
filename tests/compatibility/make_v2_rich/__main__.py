import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.compatibility.make_v2_rich import (
    balances,
    limits,
    mixed,
    positions,
    returns,
    upgrade,
    work,
)
from tests.compatibility.make_v2_rich.stage import staged


async def write(target):
    with TemporaryDirectory() as scratch:
        async with staged(Path(scratch), target) as stage:
            await stage.play(upgrade.upgrade)
            await stage.play(*positions.SCENES, *balances.SCENES, *returns.SCENES, *limits.SCENES)
            await stage.play(*mixed.SCENES)
            for scene in (*work.SCENES, *limits.SLOW_SCENES, upgrade.strangers, work.old_bar):
                await stage.play(scene)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if folder.exists():
        sys.exit(f"{folder} exists, and a fixture is never written again")
    asyncio.run(write(folder))
