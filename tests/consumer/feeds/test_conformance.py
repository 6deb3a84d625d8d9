"""What every proven adapter must do, each against a simulation of its venue."""

import asyncio
import os
from decimal import Decimal
from functools import partial
from random import Random

import pytest

from fillgate.errors import InputError
from fillgate.feeds.opening import Progress
from fillgate_schemas import wire
from tests.consumer.feeds.feeding import feeding, fill_history, positions_in, unexplained_in
from tests.consumer.feeds.venues.alpaca import Alpaca
from tests.consumer.feeds.venues.base import DAY, now_ms
from tests.consumer.feeds.venues.binance_spot import BinanceSpot
from tests.consumer.feeds.venues.binance_usdm import BinanceUsdm
from tests.consumer.feeds.venues.bybit import Bybit
from tests.consumer.feeds.venues.coinbase import Coinbase
from tests.consumer.feeds.venues.hyperliquid import Hyperliquid
from tests.consumer.feeds.venues.kraken import Kraken
from tests.consumer.feeds.venues.okx import Okx

VENUES = {
    venue.ccxt_id: venue
    for venue in (BinanceSpot, BinanceUsdm, Bybit, Okx, Kraken, Coinbase, Hyperliquid, Alpaca)
}
HEDGED = {f"{v.ccxt_id} hedged": partial(v, hedge=True) for v in (BinanceUsdm, Bybit, Okx)}
IS_LONG = bool(os.environ.get("FILLGATE_TEST_LONG"))
SEEDS = range(10 if IS_LONG else 1)

every_venue = pytest.mark.parametrize("make", VENUES.values(), ids=VENUES)
every_seed = pytest.mark.parametrize("seed", SEEDS)


def every_other_venue(first):
    """For the tests that poll in real time. `make venues` runs each of them on every venue."""
    names = list(VENUES)[slice(None) if IS_LONG else slice(first, None, 2)]
    return pytest.mark.parametrize("make", [VENUES[name] for name in names], ids=names)


@pytest.fixture
def fed(tmp_path, monkeypatch):
    return partial(feeding, tmp_path=tmp_path, monkeypatch=monkeypatch)


def end_the_day(venue):
    """Alpaca lists its fees only then."""
    if isinstance(venue, Alpaca):
        venue.post_fees(now_ms())


async def assert_balances(feed, venue):
    books = await feed.books()
    assert unexplained_in(books) == {}
    assert await feed.objections() == {}
    fills = {(fill["symbol"], fill["id"]) for fill in await feed.records("fill")}
    assert len(fills) >= len(venue.trade_times)  # a conversion or an exercise is a fill too
    if not isinstance(venue, Kraken):  # whose margin positions are coins in the books
        assert positions_in(books) == {symbol: n for symbol, n in venue.positions.items() if n}
    assert any(wallet.difference is not None for wallet in books.wallets.values())


@every_seed
@pytest.mark.parametrize("make", (VENUES | HEDGED).values(), ids=VENUES | HEDGED)
async def test_an_account_with_every_kind_of_entry_balances(make, seed, fed):
    venue = make(seed)
    fill_history(venue, 120, until_ms=now_ms() - DAY)
    at = now_ms() - DAY // 2
    for _ in range(260):  # more than a page of most lists, at one instant
        venue.act(at)
    end_the_day(venue)
    await asyncio.sleep(1.1 * isinstance(venue, Alpaca))
    async with fed(venue) as feed:
        await feed.once()
        await assert_balances(feed, venue)
        opening = [
            b["amount"] for b in await feed.records("balance") if b["ns"] < venue.opened_at * 10**6
        ]
    assert (
        max(abs(float(amount)) for amount in opening) < 0.005
    )  # so nothing was worked back into it
    assert venue.violations == []


@every_seed
@every_other_venue(0)
async def test_it_balances_through_crashes_refusals_and_late_rows(make, seed, fed):
    venue, chance = make(seed), Random(seed)
    fill_history(venue, 40)
    faults = ["rate limit", "timeout", "server error"]
    venue.before_answer = lambda _: chance.choice(faults) if chance.random() < 0.06 else None
    async with fed(venue) as feed:
        feed.start()
        await asyncio.sleep(1 + 2 * chance.random())
        await feed.crash()
        feed.start()
        await feed.polls(1)
        venue.listing_lag_ms = 2000  # later than the feed was told to expect
        for number, kind in enumerate(venue.kinds):
            venue.act(now_ms(), kind)
            await asyncio.sleep(0.15)
            if number == 5:
                await feed.crash()
                feed.start()
        end_the_day(venue)
        await asyncio.sleep(2)
        await feed.polls(1)
        await assert_balances(feed, venue)
    assert venue.violations == []


@every_seed
@every_other_venue(1)
async def test_a_trade_hidden_from_the_list_blocks_within_two_polls(make, seed, fed):
    venue = make(seed)
    fill_history(venue, 20)
    end_the_day(venue)
    async with fed(venue) as feed:
        feed.start()
        await feed.polls(1)
        assert await feed.objections() == {}
        with venue.lock:
            venue.hidden_trades.add(len(venue.trade_times))
            venue.act(now_ms())
        await feed.polls(2)
        assert await feed.objections() != {}
        venue.hidden_trades.clear()
        end_the_day(venue)
        await feed.polls(2)
        await assert_balances(feed, venue)


@every_seed
@every_venue
async def test_a_trade_hidden_in_the_past_blocks_at_the_first_poll(make, seed, fed):
    venue = make(seed)
    fill_history(venue, 20, kinds=["trade"], until_ms=now_ms() - 2 * DAY)
    venue.hidden_trades.add(venue.random.randrange(len(venue.trade_times)))
    async with fed(venue) as feed:
        await feed.once()
        assert await feed.objections() != {}


@every_seed
@every_other_venue(1)
async def test_an_account_that_never_rests_gets_statements_and_no_false_block(make, seed, fed):
    venue = make(seed)

    async def trade():
        while True:
            with venue.lock:
                venue.act(now_ms(), venue.random.choice(("trade", "trade", "trade", "deposit")))
            await asyncio.sleep(0.2 + 0.8 * venue.random.random())

    venue.listing_lag_ms, trading = 200, asyncio.create_task(trade())
    async with fed(venue, lag="0.25") as feed:
        feed.start()
        await feed.polls(4)
        trading.cancel()
        assert await feed.objections(ever=True) == {}
        assert len({record["ts"] for record in await feed.records("balance", "position")}) >= 3


@every_other_venue(0)
async def test_a_new_market_is_read_once_and_an_unknown_entry_blocks(make, fed):
    venue = make()
    async with fed(venue) as feed:
        feed.start()
        await feed.polls(0)
        venue.act(now_ms(), market=venue.list_new_market())
        end_the_day(venue)
        await feed.polls(1)
        await assert_balances(feed, venue)
        assert len(await feed.records("fill")) == 1
        venue.add_unknown_entry(now_ms())
        await feed.polls(2)
        expected = "UNBALANCED" if make is BinanceSpot else "BAD_EVIDENCE"  # it has no ledger
        assert expected in await feed.objections()


@pytest.mark.parametrize("make", [BinanceSpot, BinanceUsdm, Bybit, Okx])
async def test_a_start_before_what_the_venue_keeps_is_refused(make, fed):
    async with fed(make(), since=now_ms() - 800 * DAY) as feed:
        with pytest.raises(InputError, match="days of trades, too few to start here"):
            await feed.once()
        assert await feed.records() == []


async def test_a_start_before_hyperliquids_oldest_fill_is_refused(fed):
    venue = Hyperliquid()
    for number in range(10_001):
        venue.act(venue.opened_at + 1000 * number)
    async with fed(venue) as feed:
        with pytest.raises(InputError, match="only the last 10,000 fills"):
            await feed.once()


@pytest.mark.parametrize("pause", [0, 0.4], ids=["at once", "after the wallets were listed"])
async def test_a_coinbase_conversion_into_a_new_wallet_is_booked_once(fed, pause):
    venue = Coinbase()
    async with fed(venue) as feed:
        feed.start()
        await feed.polls(0)
        await asyncio.sleep(pause)
        with venue.lock:  # a traded coin's wallet is passed over, and the cash's is read
            venue.act(now_ms(), "convert", market=0)
            for market in range(len(venue.listings)):
                venue.act(now_ms(), market=market)
        await feed.polls(2)
        await assert_balances(feed, venue)


def test_a_backfill_can_resume_from_a_sum_of_quotients():
    moved = {"BTC": Decimal("20." + "3" * 90)}  # as inverse contracts leave
    saved = wire.decode(b'{"until_ms": 5, "moved": {"BTC": %s}}' % str(moved["BTC"]).encode())
    assert Progress.model_validate(saved).moved == moved
