"""Time alone updates a gate at its deadline, and not before."""

from tests.support.engine import Rig, card, close, opened, watermark


def test_a_feed_that_has_moved_on_wakes_its_agent_only_once_its_silence_is_too_long():
    rig = opened(close(0, at=1, source="feed"), watermark(0))
    rig.send("fills", watermark(1))
    rig.step(1)
    rig.step(60)
    assert not rig.engine.partition.touched
    assert rig.reasons(after=1e-9) == ["STALE_FEED"]


def test_the_timer_of_a_lapsed_name_holds_up_no_other():
    rig = Rig()
    rig.policy({"max_unknown_agents": 1}, claim_ttl=10)
    rig.send("fills", close(10))
    for name in ("stranger", "a"):
        rig.claim(card(10), name)
        rig.step()
        rig.step(1)
    rig.claim(card(), "newcomer")
    assert rig.reasons(after=99) == ["STALE_CLAIM"]
    assert rig.fields("lapsed", "agent") == [("stranger",)]
