"""A loopback server that answers the few Binance futures requests that ccxt makes for a feed."""

import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

MARKET = {
    "symbol": "BTCUSDT",
    "pair": "BTCUSDT",
    "contractType": "PERPETUAL",
    "deliveryDate": 4133404800000,
    "status": "TRADING",
    "baseAsset": "BTC",
    "quoteAsset": "USDT",
    "marginAsset": "USDT",
    "pricePrecision": 2,
    "quantityPrecision": 3,
    "filters": [],
}


class Venue:
    def __init__(self):
        self.trades, self.income, self.requests = [], [], []
        self.status = 200

    def trade(self, at_ms, side, price, qty="1", fee="0"):
        number = len(self.trades) + 1
        self.trades.append(
            {"symbol": "BTCUSDT", "id": number, "orderId": number, "side": side, "price": price}
            | {"qty": qty, "commission": fee, "commissionAsset": "USDT", "time": at_ms}
            | {"positionSide": "BOTH", "buyer": side == "BUY", "maker": False, "realizedPnl": "0"}
        )

    def funding(self, at_ms, amount):
        self.income.append(
            {"symbol": "BTCUSDT", "incomeType": "FUNDING_FEE", "income": amount, "asset": "USDT"}
            | {"time": at_ms, "tranId": len(self.income) + 1}
        )

    def answer(self, path, query):
        if path.endswith("exchangeInfo"):
            return 200, {"symbols": [MARKET]}
        self.requests.append((time.monotonic(), path, query))
        if self.status != 200:
            code = -2015 if self.status == 401 else -1003
            return self.status, {"code": code, "msg": "refused"}
        rows = self.trades if path.endswith("userTrades") else self.income
        if "fromId" in query:
            rows = [row for row in rows if row["id"] >= int(query["fromId"])]
        low, high = int(query.get("startTime", 0)), int(query.get("endTime", 2**62))
        found = sorted((row for row in rows if low <= row["time"] <= high), key=lambda r: r["time"])
        return 200, found[: int(query.get("limit", 500))]


@contextmanager
def serving():
    venue = Venue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            status, body = venue.answer(url.path, dict(parse_qsl(url.query)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        venue.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()
        yield venue
        server.shutdown()
