"""Limits, size and balances on a running gate, as an operator and an allocator see them."""

import json
import re
import time
from datetime import UTC, datetime

import pytest

from tests.support.cli import eventually
from tests.support.engine import card
from tests.support.site import closed, now, stop
from tests.support.web import serve

SIZED = "min_trades = 0\nmax_capital = 50000\nladder = [[0.05, 0.5], [0.075, 0]]\n"


def money(kind, amount, ts):
    return {"type": kind, "agent": "a", "ts": ts, "amount": amount, "currency": "USD"}


def answer(site):
    return json.loads(site("check", "a", "--json", expect=None).stdout)


def await_capital(site, capital, reasons=()):
    wanted = {"capital": capital, "reasons": list(reasons)}
    eventually(lambda: answer(site).items() >= wanted.items(), seconds=120)


@pytest.mark.kafka
def test_a_daily_loss_blocks_until_the_next_day_and_a_fall_halves_capital(kafka_site):
    site, bought_at = kafka_site, now(-60)
    site("init")
    gate = site.start("run")
    purchase = {
        "agent": "a",
        "ts": bought_at,
        "symbol": "X",
        "side": "buy",
        "qty": 100,
        "price": 90,
    }
    site.publish("fills", money("transfer", 10_000, bought_at), purchase)

    def mark(price, ts=None):
        site.publish("prices", {"type": "mark", "symbol": "X", "ts": ts or now(), "price": price})

    def start_days_at(seconds):
        day_start = datetime.fromtimestamp(seconds, UTC)
        site.policy(
            f"{SIZED}max_daily_loss = 400\nday_base = 'equity'\nday_start = '{day_start:%T}'"
        )

    mark(90, bought_at)
    start_days_at(time.time() + 3600)
    site.claim(card(active_days=1))
    await_capital(site, "50000")
    mark(85.5)
    await_capital(site, "0", ["LIMIT"])
    mark(84)
    tomorrow = int(time.time()) + 10
    start_days_at(tomorrow)
    await_capital(site, "25000")
    [*_, blocked, freed] = site.tail("gates", "gate")
    assert "max_daily_loss" in blocked["details"]["LIMIT"]
    assert datetime.fromisoformat(freed["at"]).timestamp() >= tomorrow
    assert site("check", "a").stdout.endswith("size 0.5, capital 25000\n")
    stop(gate)
    assert "IDENTICAL" in site("replay").stdout


def test_a_hold_is_released_by_its_id(quick):
    site = quick
    site("init")
    site.policy("max_total_loss = 100\nrequired = ['trades']")
    site.publish("fills", closed(-200, ts=now(-20)), closed(150, ts=now(-10)))
    site.claim({"trades": 2})
    site.settle()
    [hold] = re.findall(r"next: fillgate release (\S+)", site("check", "a", expect=1).stdout)
    site("release", hold, "--by", "ops", "--why", "reviewed")
    site.settle()
    assert site.reasons() == []


def test_an_imbalance_is_explained_and_waived(quick):
    site = quick
    site("init")
    site.policy()
    opening, closing = (f"2026-06-03T{hour}:00:00Z" for hour in (11, 13))
    site.publish(
        "fills", money("balance", 1000, opening), closed(10), money("balance", 990, closing)
    )
    site.claim(card(10))
    site.settle()
    explained = site("explain", "a").stdout
    assert f"is 20 less than the books, which arose between {opening} and {closing}" in explained
    assert "it could be the wrong sign or side on the close at" in explained
    [offset] = re.findall(r"offset (\d+)", site("check", "a", expect=1).stdout)
    site("waive", "--offset", offset, "--by", "ops", "--why", "venue error")
    site.claim(card(10, realized_pnl=-10))
    site.settle()
    assert (answer(site)["reasons"], answer(site)["balanced_at"]) == ([], closing)
    site("replay")


def test_http_gives_the_size_that_holds_now(quick):
    site = quick
    site("init")
    site.policy(SIZED)
    site.publish("fills", money("transfer", 1000, now(-60)), closed(-60, ts=now(-30)))
    site.claim(card(-60))
    gate = serve(site)

    def sized(status):
        response = gate.http.get("/v1/gates/a")
        sizes = [response.headers.get(f"Fillgate-{name}") for name in ("Size", "Capital")]
        body = response.json()
        return response.status_code == status and [*sizes, body["size"], body["capital"]]

    assert eventually(lambda: sized(200)) == ["0.5", "25000"] * 2
    site.policy(SIZED + "shadow = true")
    eventually(lambda: sized(200) == ["1", "50000"] * 2)
    site("halt", "a", "--by", "ops", "--why", "test")
    assert eventually(lambda: sized(403)) == [None, None, "0", "0"]
