"""The page, and the one route that only it needs."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from fillgate.web.access import Identified, permit
from fillgate.web.bodies import Json
from fillgate.web.dashboard.books import Bookshelves, Loading

_STATIC = Path(__file__).with_name("static")
_router = APIRouter(include_in_schema=False)


def add_dashboard(app: FastAPI, shelves: Bookshelves) -> None:
    """The files hold no data, so they need no token."""
    app.state.shelves = shelves
    app.include_router(_router)
    app.mount("/static", StaticFiles(directory=_STATIC))


@_router.get("/")
async def page() -> FileResponse:
    return FileResponse(_STATIC / "index.html")


@_router.get("/dashboard/books")
async def books(request: Request, caller: Identified, agent: str) -> Json:
    permit(caller, agent)
    shelves: Bookshelves = request.app.state.shelves
    found = await shelves.books(agent)
    if found is None:
        raise HTTPException(404, "this agent has no evidence and no decisions")
    return Json(found.model_dump(mode="json"), 202 if isinstance(found, Loading) else 200)
