"""The page, and the routes that only it needs."""

import time
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from fillgate.errors import InputError, reading_field
from fillgate.readmodel.process import ReadModelProcess
from fillgate.web.access import Identified, Subject, permit
from fillgate.web.api import Statuses
from fillgate.web.api.audit import Before
from fillgate.web.bodies import Json
from fillgate.web.dashboard import questions
from fillgate.web.dashboard.fleet import Search, fleet_page
from fillgate.web.dashboard.trades import Kind
from fillgate_core.evidence.entries import END_OF_TIME, after
from fillgate_schemas.times import parse_moment

_STATIC = Path(__file__).with_name("static")
_PLOTLY = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
_LAST_OFFSET = 2**63 - 1
_router = APIRouter(include_in_schema=False)


def add_dashboard(app: FastAPI) -> None:
    """The files hold no data, so they need no token."""
    app.include_router(_router)
    app.mount("/static", StaticFiles(directory=_STATIC))


async def _agent(caller: Identified, agent: str) -> str:
    permit(caller, agent)
    return agent


async def _read_model(request: Request) -> ReadModelProcess:
    read_model: ReadModelProcess = request.app.state.read_model
    return read_model


Agent = Annotated[str, Depends(_agent)]
ReadModel = Annotated[ReadModelProcess, Depends(_read_model)]
Count = Annotated[int, Query(ge=0, lt=10**18)]


@_router.get("/")
async def page() -> FileResponse:
    return FileResponse(_STATIC / "index.html")


@_router.get("/dashboard/plotly.js")
async def plotly() -> FileResponse:
    return FileResponse(str(_PLOTLY), headers={"cache-control": "max-age=86400"})


@_router.get("/dashboard/fleet")
async def fleet(
    statuses: Statuses,
    caller: Identified,
    agent: Subject,
    q: str = "",
    state: str = "",
    reason: str = "",
    page: Annotated[int, Query(ge=1)] = 1,
) -> Json:
    found = await fleet_page(statuses, agent, Search(q, state, reason, page))
    return Json({"operator": caller.operator, "fleet": found})


@_router.get("/dashboard/books")
async def books(model: ReadModel, agent: Agent, first_position: Count = 0) -> Response:
    return _passed_on(await model.ask(questions.ask_books, agent, first_position))


@_router.get("/dashboard/causes")
async def causes(model: ReadModel, agent: Agent, offset: Count) -> Response:
    return _passed_on(await model.ask(questions.ask_causes, agent, offset))


@_router.get("/dashboard/claims")
async def claims(model: ReadModel, agent: Agent, metric: str = "") -> Response:
    return _passed_on(await model.ask(questions.ask_claims, agent, metric))


@_router.get("/dashboard/trail")
async def trail(
    model: ReadModel, statuses: Statuses, agent: Agent, before: Before = None
) -> Response:
    offsets = map(int, before.split(".")) if before else [_LAST_OFFSET] * statuses.partitions
    ends = {partition: min(offset, _LAST_OFFSET) for partition, offset in enumerate(offsets)}
    if len(ends) != statuses.partitions:
        raise HTTPException(400, "before: is not the `next` of a page")
    return _passed_on(await model.ask(questions.ask_trail, agent, ends))


@_router.get("/dashboard/trades")
async def trades(
    model: ReadModel,
    agent: Agent,
    kind: Kind,
    since: str = "",
    until: str = "",
    before: Annotated[str, Query(pattern=r"^(-?[0-9]{1,19}(\.-?[0-9]{1,19}){3})?$")] = "",
) -> Response:
    end = after(_time("until", until, END_OF_TIME))
    if before:
        ts, rank, seq, offset = map(int, before.split("."))
        end = ts, rank, seq, offset
    start = _time("since", since, -1)
    return _passed_on(await model.ask(questions.ask_trades, agent, kind, start, end))


@_router.get("/dashboard/report")
async def report(
    model: ReadModel,
    agent: Agent,
    form: Literal["html", "csv", "json"] = "html",
    since: str = "",
    until: str = "",
) -> Response:
    start, end = _time("since", since, 0), min(_time("until", until, END_OF_TIME), time.time_ns())
    if start >= end:
        raise InputError("since must be before until, and before now")
    body = await model.ask(questions.ask_report, agent, start, end, form)
    return Response(body, media_type="application/octet-stream")


def _time(name: str, text: str, default: int) -> int:
    with reading_field("the request", name, text):
        return parse_moment(text).ns if text else default


def _passed_on(answer: questions.Answer) -> Response:
    return Response(answer[1], answer[0], media_type="application/json")
