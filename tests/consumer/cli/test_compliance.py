import csv
import io
import json

import pytest

from tests.support.cli import fillgate, parsed
from tests.support.engine import card
from tests.support.site import Site, closed, now


def signed_history(site):
    """Funds `a`, then restates it by a late loss. Returns the key, and a time in between."""
    key = site.directory / "gate.key"
    public = site("keygen", key).stdout.strip()
    site("init")
    site.policy()
    site.publish("fills", closed(10), closed(5, "=liar"))
    site.claim(card(10), claim_id="honest")
    site.claim(card(5.5), "=liar")
    site.settle("--signing-key", key)
    funded_at = now()
    site.publish("fills", closed(-3))
    site.settle("--signing-key", key)
    return public, funded_at


def test_an_export_replays_offline_with_only_the_public_key(site, tmp_path):
    public, _ = signed_history(site)
    (tmp_path / "auditor").mkdir()
    auditor = Site(tmp_path / "auditor")
    site("export", auditor.path)
    auditor("replay", "--public-key", public)
    assert auditor.tail("audit") == site.tail("audit")
    assert "never overwrites" in site("export", auditor.path, expect=2).stderr
    other = site("keygen", tmp_path / "other.key").stdout.strip()
    auditor("replay", "--public-key", other, expect=1)


def test_a_kept_checkpoint_catches_a_shortened_log(file_site):
    site = file_site
    public, _ = signed_history(site)
    checkpoints = site("audit", "--type", "checkpoint", "--json").stdout.splitlines()
    kept = site.directory / "kept.json"
    kept.write_text(checkpoints[-1])
    site("replay", "--public-key", public, "--checkpoint", kept)
    [beat, *_] = (n for n, r in enumerate(site.tail("gates")) if r.get("reasons") == ["RESTATED"])
    site.sql("DELETE FROM records WHERE topic = 'gates' AND offset >= ?", beat)
    [restated] = site.tail("audit", "restatement")
    site.sql("DELETE FROM records WHERE topic = 'audit' AND offset >= ?", restated["seq"])
    site.sql("DELETE FROM records WHERE topic = 'fills' AND offset = 2")
    site("replay", "--public-key", public)
    caught = site("replay", "--public-key", public, "--checkpoint", kept, expect=1)
    assert "checkpoint" in caught.stdout + caught.stderr


def test_a_chain_written_again_without_the_key_is_caught(file_site):
    public, _ = signed_history(file_site)
    file_site.sql("DELETE FROM records WHERE topic IN ('gates', 'audit')")
    file_site.alter("fills", 2, b"-3", b"30")
    file_site.settle()
    file_site("replay")
    file_site("replay", "--public-key", public, expect=1)


def test_audit_filters_and_keeps_cells_as_text(file_site):
    _, funded_at = signed_history(file_site)
    later = parsed(file_site("audit", "--agent", "a", "--since", funded_at, "--json").stdout)
    assert [record["type"] for record in later] == ["restatement", "gate"]
    rows = list(
        csv.DictReader(io.StringIO(file_site("audit", "--type", "verdict", "--csv").stdout))
    )
    assert [row["agent"] for row in rows] == ["a", "'=liar"]
    assert "RESTATED" in file_site("audit").stdout
    assert "verdict" in file_site("audit", "--type", "verdicts", expect=2).stderr


def test_explain_at_tells_what_was_known_then_and_since(file_site):
    _, funded_at = signed_history(file_site)
    then = file_site("explain", "a", "--at", funded_at).stdout
    print(then, file_site("explain", "a").stdout)
    assert all(text in then for text in ("OPEN", "honest", "Restated", "ops"))
    assert "without this one loss" in file_site("explain", "a").stdout
    assert "nobody" in file_site("explain", "nobody", expect=2).stderr


def test_what_if_lists_the_decisions_that_would_change(file_site):
    signed_history(file_site)
    file_site("replay", "--what-if", file_site.policy_file("", "same.toml"))
    loose = file_site.policy_file("money_tolerance = 1", "loose.toml")
    changed = file_site("replay", "--what-if", loose, expect=1).stdout
    print(changed)
    assert "=liar" in changed
    assert "honest" not in changed


FILLS = [
    {"agent": "a", "symbol": "X", "side": side, "qty": 1, "price": price, "fee": 1}
    | {"ts": f"2026-06-03T14:0{n}:11Z", "id": str(n)}
    for n, (side, price) in enumerate(
        [("buy", 100), ("sell", 110), ("buy", 100), ("sell", 95), ("buy", 100), ("sell", 120)]
    )
]


def reconcile(tmp_path, claimed, *options, expect):
    (tmp_path / "claim.json").write_text(json.dumps({"agent": "a", "scorecard": claimed}))
    (tmp_path / "fills.json").write_text(json.dumps(FILLS))
    files = [tmp_path / "claim.json", tmp_path / "fills.json"]
    return fillgate("reconcile", *files, *options, expect=expect).stdout


@pytest.mark.parametrize(
    ("claimed", "cause"),
    [
        (card(10, -5, 20), "matches with fees = gross"),
        (card(8, -7), "matches as of 2026-06-03T14:04:11"),
        (card(8, 18), "matches without this one loss"),
    ],
)
def test_explain_finds_the_innocent_cause(tmp_path, claimed, cause):
    assert cause in reconcile(tmp_path, claimed, "--explain", expect=1)


def test_explain_invents_no_cause_for_a_lie(tmp_path):
    assert "matches" not in reconcile(tmp_path, card(80, 70, 60), "--explain", expect=1)


@pytest.mark.parametrize(
    ("preset", "claimed"),
    [
        (
            "freqtrade",
            {"closed_trade_count": 3, "winning_trades": 2, "losing_trades": 1, "winrate": 2 / 3}
            | {"profit_closed_coin": 19.0, "best_pair": "X", "avg_duration": "0:01:00"},
        ),
        ("nautilus", {"PnL (total)": 19.0, "Win Rate": 2 / 3, "Max Winner": 18.0}),
    ],
)
def test_a_bots_own_report_reconciles_under_its_preset(tmp_path, preset, claimed):
    policy = tmp_path / "policy.toml"
    policy.write_text(f'[default]\npreset = "{preset}"')
    assert "DIVERGENT" not in reconcile(tmp_path, claimed, "--policy", policy, expect=0)
