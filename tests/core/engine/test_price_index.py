"""Which agents a new price can affect."""

from fillgate_core.engine.price_index import PriceIndex


def test_a_price_affects_those_who_needed_one_of_its_time_or_later():
    index = PriceIndex()
    index.add_agent("a", {"X": 20, "Y": 5})
    index.add_agent("b", {"X": 10})
    assert index.affected({"X": 10, "Y": 6, "Z": 0}) == {"a": {"X": 10}, "b": {"X": 10}}
    assert index.affected({"X": 20, "Y": 5}) == {"a": {"X": 20, "Y": 5}}
    assert index.affected({"X": 21}) == {}


def test_a_need_for_an_earlier_price_hides_no_later_one():
    index, needs = PriceIndex(), {}
    for symbol, at in (("X", 20), ("X", 10), ("Y", 0)):
        index.note("a", needs, symbol, at)
    assert needs == {"X": 20, "Y": 0} and index.affected(needs) == {"a": needs}
