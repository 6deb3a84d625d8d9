"""`replay --from`, and the other commands that start from a snapshot."""

import shutil

import pytest

from tests.support.engine import card
from tests.support.site import closed, now

WINS = 1200
"""Enough for a gate to take a snapshot as it stops."""


@pytest.fixture
def site(quick):
    quick("init")
    quick.policy()
    quick.public = quick("keygen", quick.directory / "key").stdout.strip()
    quick.days = 0
    return quick


def trade_a_day(site, wins=WINS):
    """Returns the file of checkpoints that an auditor keeps at its end."""
    site.days += 1
    site.publish("fills", *(closed(1, id=f"{site.days}-{n}") for n in range(wins)))
    site.claim(card(*[1] * WINS * site.days))
    site.run_until_idle("--signing-key", site.directory / "key")
    kept = site.directory / f"day-{site.days}.jsonl"
    kept.write_text(site("audit", "--type", "checkpoint", "--json").stdout)
    return kept


def as_auditor(site, *arguments, **options):
    own = ["--state-dir", site.directory / "auditor", f"--public-key={site.public}"]
    return site("replay", *own, *arguments, **options).stdout


def test_each_daily_check_goes_on_from_the_last(site):
    first = as_auditor(site, "--from", trade_a_day(site))
    assert f"from offset zero\n  partition 0: {WINS + 2} inputs" in first
    as_auditor(site, "--from", trade_a_day(site))
    third = as_auditor(site, "--from", trade_a_day(site))
    assert f"partition 0: {WINS + 1} inputs" in third and "an earlier replay's snapshot" in third
    assert "every audit record that was replayed" in third and "WHOLE" in third
    assert third.split("head ")[1][:64] == as_auditor(site).split("head ")[1][:64]


def test_with_none_of_its_own_it_says_that_it_starts_from_the_gates_snapshot(site):
    kept = trade_a_day(site)
    trade_a_day(site)
    for _ in range(2):
        said = site("replay", "--from", kept).stdout
        assert f"partition 0: {WINS + 1} inputs" in said and "the gate's snapshot" in said


@pytest.mark.parametrize(
    ("topic", "old", "new"),
    [
        ("fills", b'"pnl":1', b'"pnl":2'),
        ("audit", b'"reconciled":true', b'"reconciled":null'),
        ("gates", b'"type":"gate","agent":"a"', b'"type":"gate","agent":"b"'),
        ("gates", b'"type":"state","agent":"a"', b'"type":"state","agent":"b"'),
    ],
)
@pytest.mark.parametrize("replay", [as_auditor, lambda s, *a, **o: s("replay", *a, **o).stdout])
def test_a_change_after_the_checkpoint_is_found(site, replay, topic, old, new):
    kept = trade_a_day(site)
    replay(site, "--from", kept)
    trade_a_day(site)
    query = "SELECT max(offset) FROM records WHERE topic = ? AND instr(value, ?)"
    site.edit_record(topic, site.sql(query, topic, old)[0][0], old, new)
    assert replay(site, "--from", kept, expect=1).startswith("DIFFERENT")


def test_a_log_that_was_rewritten_from_before_the_checkpoint_is_found(site):
    trade_a_day(site)
    backup = shutil.copy(site.path, site.directory / "backup")
    kept = trade_a_day(site).rename(site.directory / "kept.jsonl")
    as_auditor(site, "--from", kept)
    shutil.copy(backup, site.path)
    assert "cut short" in as_auditor(site, "--from", kept, expect=1)
    trade_a_day(site)
    trade_a_day(site)
    assert "rewritten" in as_auditor(site, "--from", kept, expect=1)


@pytest.mark.parametrize("replay", [as_auditor, lambda s, *a, **o: s("replay", *a, **o).stdout])
def test_a_checkpoint_of_a_rewritten_log_does_not_hide_the_one_kept_before_it(site, replay):
    trade_a_day(site)
    backup = shutil.copy(site.path, site.directory / "backup")
    kept = trade_a_day(site).rename(site.directory / "kept.jsonl")
    replay(site, "--from", kept)
    shutil.copy(backup, site.path)
    trade_a_day(site)
    kept.write_text(kept.read_text() + trade_a_day(site).read_text().splitlines()[-1])
    assert "rewritten" in replay(site, "--from", kept, expect=1)


def test_of_two_kept_checkpoints_with_one_seq_neither_hides_the_other(site):
    backup = shutil.copy(site.path, site.directory / "backup")
    first = trade_a_day(site, 1).read_text()
    shutil.copy(backup, site.path)
    kept = trade_a_day(site, 1)
    kept.write_text(first + kept.read_text())
    assert "rewritten" in as_auditor(site, "--checkpoint", kept, expect=1)


def test_it_says_how_many_kept_checkpoints_it_did_not_look_for(site):
    trade_a_day(site)
    kept = trade_a_day(site)
    count = len(kept.read_text().splitlines())
    assert f"every kept checkpoint ({count})" in as_auditor(site, "--from", kept)
    said = as_auditor(site, "--from", kept)
    assert f"the newest 2 kept checkpoints; {count - 2} older ones were not looked for" in said


def test_an_older_kept_checkpoint_is_still_checked(site):
    old = trade_a_day(site)
    as_auditor(site, "--from", new := trade_a_day(site))
    assert "from offset zero" in as_auditor(site, "--from", new, "--checkpoint", old)


def test_what_if_needs_all_of_history(site):
    policy = site.policy_file("min_trades = 9")
    refused = site("replay", "--from", trade_a_day(site, 1), "--what-if", policy, expect=2)
    assert "--what-if needs all of history" in refused.stderr


def test_questions_read_no_input_from_before_the_gates_snapshot(site):
    trade_a_day(site)
    then = now()
    trade_a_day(site)
    site.sql("DELETE FROM records WHERE topic = 'fills' AND offset < ?", WINS)
    assert f"{2 * WINS}" in site("explain", "a").stdout
    assert f"{WINS}" in site("explain", "a", "--at", then).stdout
    assert "NO_EVIDENCE" in site("policy", "diff", site.policy_file("min_trades = 9999")).stdout
    site("explain", "a", "--state-dir", site.directory / "elsewhere", expect=2)


def test_a_damaged_snapshot_of_its_own_is_passed_over(site):
    as_auditor(site, "--from", kept := trade_a_day(site))
    [saved] = (site.directory / "auditor").rglob("*.snapshot")
    saved.write_bytes(saved.read_bytes().replace(b"\xa7repeats\x00", b"\xa7repeats\x01"))
    assert "from offset zero" in as_auditor(site, "--from", kept)


@pytest.mark.parametrize("content", [b"# kept, daily\n{}", b"kept", b"\xff{}\xff"])
def test_a_kept_file_that_is_not_json_names_no_option_that_replay_lacks(site, content):
    (kept := site.directory / "kept.jsonl").write_bytes(content)
    said = site("replay", "--from", kept, expect=2).stderr
    assert "kept.jsonl line 1: " in said and "--format" not in said
