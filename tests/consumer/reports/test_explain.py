from tests.support.site import signed_history


def test_explain_at_tells_what_was_known_then_and_since(quick):
    _, funded_at = signed_history(quick)
    then = quick("explain", "a", "--at", funded_at).stdout
    assert all(text in then for text in ("OPEN", "honest", "Restated", "ops"))
    assert "without this one loss" in quick("explain", "a").stdout
    assert "nobody" in quick("explain", "nobody", expect=2).stderr
