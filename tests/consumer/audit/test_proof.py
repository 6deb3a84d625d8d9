from tests.support.site import signed_history


def test_a_kept_checkpoint_catches_a_shortened_log(quick):
    site = quick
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


def test_a_chain_written_again_without_the_key_is_caught(quick):
    public, _ = signed_history(quick)
    quick.sql("DELETE FROM records WHERE topic IN ('gates', 'audit')")
    quick.edit_record("fills", 2, b"-3", b"30")
    quick.run_until_idle()
    quick("replay")
    quick("replay", "--public-key", public, expect=1)
