"""What the routes ask the read model. Each answer is JSON, which the gate only passes on."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import msgspec

from fillgate.audit.listing import listed
from fillgate.readmodel import ReadModel
from fillgate.readmodel.pages import indexed_page
from fillgate.reports.compliance import compliance_report
from fillgate.reports.render import compliance
from fillgate.reports.render.audit import summary
from fillgate.runner.driver import on_engine_thread
from fillgate.web.dashboard import books, claims, faults, trades
from fillgate.web.dashboard.documents import Row, encoded, moment
from fillgate_core.engine.agent import Agent
from fillgate_core.engine.partition import Partition
from fillgate_core.evidence.entries import Order
from fillgate_core.rules.arithmetic import exact

Answer = tuple[int, bytes]
"""An HTTP status and its body."""

_LOADING_WAIT_S = 1.0
_TRAIL_PAGE = 50
_RENDERERS = {"html": compliance.as_html, "csv": compliance.as_csv, "json": compliance.as_json}


async def ask_books(model: ReadModel, name: str, first_position: int) -> Answer:
    status, found = await _read(model, name, partial(books.books_of, first_position=first_position))
    if status == 200:
        if found.pop("forgotten"):
            await model.index.catch_up()
            found["claims"][:0] = claims.last_failure(model, name)
        found["faults"] = [await faults.with_records(model, name, each) for each in found["faults"]]
    return status, encoded(found)


async def ask_causes(model: ReadModel, name: str, offset: int) -> Answer:
    status, found = await _read(model, name, partial(claims.causes_of, offset=offset))
    return status, encoded(found)


async def ask_trades(
    model: ReadModel, name: str, kind: trades.Kind, since: int, before: Order
) -> Answer:
    page = partial(trades.page_of, kind=kind, since=since, before=before)
    status, found = await _read(model, name, page)
    return status, encoded(found)


async def ask_claims(model: ReadModel, name: str, metric: str) -> Answer:
    await model.index.catch_up()
    return 200, encoded(claims.over_time(model, name, metric))


async def ask_trail(model: ReadModel, name: str, before: Mapping[int, int]) -> Answer:
    entries, rest = await indexed_page(model, before, name, (), _TRAIL_PAGE)
    rows = [
        {"partition": record.partition, "seq": record.seq, "at": moment(record.at)}
        | {"type": record.type, "summary": summary(record), "hash": record.entry.hash}
        | {"record": msgspec.json.format(record.entry.value).decode()}
        for record in map(listed, entries)
    ]
    cursor = ".".join(map(str, rest.values())) if any(rest.values()) else None
    return 200, encoded({"records": rows, "next": cursor})


async def ask_report(model: ReadModel, name: str, since: int, until: int, form: str) -> bytes:
    return _RENDERERS[form](await compliance_report(model, name, since, until)).encode()


async def _read(
    model: ReadModel, name: str, read: Callable[[Partition, Agent], Row]
) -> tuple[int, Row]:
    replica = model.replica_of(name)
    with suppress(TimeoutError):
        async with asyncio.timeout(_LOADING_WAIT_S):
            await replica.has_loaded.wait()
    if not replica.has_loaded.is_set():
        return 202, {"status": "loading", "read": replica.offset, "of": replica.end}
    async with replica.caught_up() as partition:
        if (agent := partition.find(name)) is None:
            return 404, {"detail": "the gate has recorded nothing of this agent"}
        return 200, await on_engine_thread(partial(exact(read), partition, agent))
