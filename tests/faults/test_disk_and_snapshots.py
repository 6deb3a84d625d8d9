import asyncio
import json
import resource
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import pytest

from fillgate.errors import LogError
from fillgate.reports.preview import preview_command
from fillgate.runner.state import packs
from tests.support.cli import eventually
from tests.support.engine import card
from tests.support.site import closed

WINS = 3000


@pytest.fixture
def site(quick):
    quick("init")
    quick.policy()
    quick.publish("fills", *(closed(1, id=str(n)) for n in range(WINS)))
    quick.env["FILLGATE_STATE_DIR"] = str(quick.directory / "state")
    return quick


def restarts_from_snapshot(site):
    """Also checks that the restarted gate knows every fill, and each only once."""
    site.publish("fills", closed(1, id="7"))
    site.claim(card(*[1] * WINS))
    lines = map(json.loads, site.settle().stderr.splitlines())
    assert site.tail("audit", "verdict")[-1]["reconciled"]
    site("replay")
    return [line["snapshot"] for line in lines if line["event"] == "recovered"][-1]


def files(site, kind):
    return sorted((site.directory / "state").rglob(f"*.{kind}"))


def change_a_byte(path):
    content = bytearray(path.read_bytes())
    content[::100] = bytes(byte ^ 1 for byte in content[::100])
    path.write_bytes(content)


@pytest.mark.parametrize("kind", ["snapshot", "pack"])
@pytest.mark.parametrize("damage", [Path.unlink, change_a_byte], ids=["missing", "changed"])
def test_a_damaged_snapshot_costs_only_time(site, kind, damage):
    site.settle()
    [path] = files(site, kind)
    damage(path)
    assert not restarts_from_snapshot(site)
    assert restarts_from_snapshot(site)


def test_an_older_snapshot_stands_in_for_a_damaged_one(site):
    site.settle()
    [old] = files(site, "snapshot")
    site.publish("fills", *(closed(1, "b", id=str(n)) for n in range(WINS)))
    site.settle()
    [new] = set(files(site, "snapshot")) - {old}
    change_a_byte(new)
    assert restarts_from_snapshot(site)


def test_a_new_instance_takes_over_from_shared_snapshots(site):
    site.env["FILLGATE_SNAPSHOT_DIR"] = str(site.directory / "shared")
    site.settle()
    site.env["FILLGATE_STATE_DIR"] = str(site.directory / "another machine")
    assert restarts_from_snapshot(site)


def test_a_folder_that_cannot_be_written_costs_only_a_warning(site):
    (site.directory / "a file").touch()
    site.claim(card(*[1] * WINS))
    ran = site.settle("--snapshot-dir", site.directory / "a file")
    assert "could not save a snapshot" in ran.stderr
    assert site.reasons() == []


def test_a_snapshot_that_fails_as_the_gate_stops_leaves_the_audit_signed(site, monkeypatch):
    public = site("keygen", site.directory / "key").stdout.strip()
    site.claim(card(*[1] * WINS))
    with monkeypatch.context() as patch:
        patch.setattr(packs, "TemporaryFile", partial(TemporaryFile, dir=site.directory / "none"))
        ran = site.settle("--signing-key", site.directory / "key")
    assert "the temporary file for old evidence failed" in ran.stderr
    site("replay", f"--public-key={public}")


def test_a_command_that_meets_a_damaged_pack_says_so_and_keeps_its_index(site):
    site.claim(card(*[1] * WINS))
    site.settle()
    site("explain", "a")
    [pack], indexes = files(site, "pack"), files(site, "sqlite")
    pack.write_bytes(bytes(pack.stat().st_size))
    assert f"{pack} was damaged" in site("explain", "a", expect=2).stderr
    assert files(site, "sqlite") == indexes != []
    site("explain", "a")


def test_a_preview_that_meets_a_damaged_pack_gives_a_message(site):
    site.settle()
    [pack] = files(site, "pack")
    pack.write_bytes(bytes(pack.stat().st_size))
    command = {"type": "policy", "by": "ops", "why": "-", "policy": {"default": {"since": 1}}}

    async def preview():
        async with site.open() as log:
            await preview_command(log, command, pack.parents[1])

    with pytest.raises(LogError, match="was damaged"):
        asyncio.run(preview())


def test_a_full_disk_opens_nothing_and_loses_nothing(site):
    site.claim(card(*[1] * WINS))

    def no_room():  # It would cut short any bytecode that Python wrote, too.
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    gate = site.start("run", env={"PYTHONDONTWRITEBYTECODE": "1"}, preexec_fn=no_room)
    eventually(lambda: gate.poll() is not None or "disk" in gate.output.read_text())
    assert "disk" in gate.output.read_text()
    site("check", "a", expect=2)
    gate.kill()
    site.settle()
    assert [verdict["reconciled"] for verdict in site.tail("audit", "verdict")] == [True]
    site("replay")


def test_a_snapshot_that_cannot_be_read_just_now_is_not_deleted(site):
    site.settle()
    [pack], [snapshot] = files(site, "pack"), files(site, "snapshot")
    pack.unlink()
    pack.symlink_to(pack)  # an error other than that it is missing
    site.settle()
    assert snapshot.exists()
