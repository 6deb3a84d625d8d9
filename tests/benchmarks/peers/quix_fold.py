"""The repeat check and FIFO fold on Quix Streams, exactly once.

quix_fold.py SERVERS TOPIC COUNT STATE_DIR prints the seconds from the first fill to the last,
and the PnL.
"""

import json
import sys
import time
import uuid
from decimal import Decimal

from quixstreams import Application

servers, topic, count, state_dir = sys.argv[1:]
app = Application(
    broker_address=servers,
    consumer_group=f"quix-{uuid.uuid4().hex}",
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    state_dir=state_dir,
    loglevel="WARNING",
)
pnl_by_agent, began, seen = {}, None, 0


def fold(fill, state):
    if "type" in fill:  # a balance
        return
    identity = f"{fill['symbol']}/{fill['ts'][:10]}/{fill['id']}"
    if state.exists(identity):
        return
    state.set(identity, 1)
    qty = Decimal(fill["qty"]) * (1 if fill["side"] == "buy" else -1)
    price, pnl = Decimal(fill["price"]), Decimal(state.get("pnl", "0")) - Decimal(fill["fee"])
    lots = state.get(fill["symbol"], [])
    while qty and lots and ((held := Decimal(lots[0][0])) > 0) != (qty > 0):
        closed = held if abs(held) <= abs(qty) else -qty
        pnl += closed * (price - Decimal(lots[0][1]))
        qty += closed
        lots[0][0] = str(held - closed)
        if held == closed:
            del lots[0]
    if qty:
        lots.append([str(qty), fill["price"]])
    state.set(fill["symbol"], lots)
    state.set("pnl", str(pnl))
    pnl_by_agent[fill["agent"]] = pnl


def count_and_stop(_):
    global began, seen
    began, seen = began or time.monotonic(), seen + 1
    if seen == int(count):
        took = time.monotonic() - began
        print(json.dumps({"seconds": took, "pnl": str(sum(pnl_by_agent.values()))}))
        app.stop()


app.dataframe(app.topic(topic)).update(fold, stateful=True).update(count_and_stop)
app.run()
