from tests.support.site import signed_history


def test_what_if_lists_the_decisions_that_would_change(quick):
    signed_history(quick)
    quick("replay", "--what-if", quick.policy_file("", "same.toml"))
    loose = quick.policy_file("money_tolerance = 1", "loose.toml")
    changed = quick("replay", "--what-if", loose, expect=1).stdout
    assert "=liar" in changed
    assert "honest" not in changed
