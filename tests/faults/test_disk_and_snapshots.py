import json
import resource
import sqlite3
from contextlib import closing

import pytest

from tests.support.cli import eventually
from tests.support.engine import card
from tests.support.site import closed

WINS = 3000


@pytest.fixture
def site(file_site):
    file_site("init")
    file_site.policy()
    file_site.publish("fills", *(closed(1, id=str(n)) for n in range(WINS)))
    file_site.env["FILLGATE_STATE_DIR"] = str(file_site.directory / "state")
    return file_site


def restarts_from_snapshot(site):
    """Also checks that the restarted gate knows every fill, and each only once."""
    site.publish("fills", closed(1, id="7"))
    site.claim(card(*[1] * WINS))
    lines = map(json.loads, site.settle().stderr.splitlines())
    assert site.tail("audit", "verdict")[-1]["reconciled"]
    site("replay")
    return [line["snapshot"] for line in lines if line["event"] == "recovered"][-1]


def change_a_page(path):
    with closing(sqlite3.connect(path)) as database, database:
        changed = database.execute("UPDATE pages SET content = content || x'00'")
        assert changed.rowcount


@pytest.mark.parametrize(
    "damage",
    [lambda path: path.unlink(), lambda path: path.write_bytes(b"junk" * 999), change_a_page],
    ids=["missing", "not a database", "changed"],
)
def test_a_damaged_snapshot_costs_only_time(site, damage):
    site.settle()
    [snapshot] = (site.directory / "state").rglob("*.sqlite")
    damage(snapshot)
    assert not restarts_from_snapshot(site)
    assert restarts_from_snapshot(site)


def test_a_stale_snapshot_is_brought_up_to_date(site):
    site.settle()
    [snapshot] = (site.directory / "state").rglob("*.sqlite")
    old = snapshot.read_bytes()
    site.publish("fills", *(closed(1, "b", id=str(n)) for n in range(WINS)))
    site.settle()
    snapshot.write_bytes(old)
    assert restarts_from_snapshot(site)


def test_a_full_disk_opens_nothing_and_loses_nothing(site):
    site.claim(card(*[1] * WINS))

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    gate = site.start("run", preexec_fn=no_room)
    eventually(lambda: gate.poll() is not None or "disk" in gate.output.read_text())
    assert "disk" in gate.output.read_text()
    site("check", "a", expect=2)
    gate.kill()
    site.settle()
    assert [verdict["reconciled"] for verdict in site.tail("audit", "verdict")] == [True]
    site("replay")
