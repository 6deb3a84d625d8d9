"""The routes under /v1, one module for each kind of resource."""

from typing import Annotated

from fastapi import Depends, Request

from fillgate.web.board import Board


async def _board(request: Request) -> Board:
    board: Board = request.app.state.board
    return board


TheBoard = Annotated[Board, Depends(_board)]
