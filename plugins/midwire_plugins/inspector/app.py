"""The routes: the page, its files and its WebSocket."""

from importlib.resources import files
from pathlib import PurePath

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from midwire import Pipeline

from .history import TrafficHistory
from .page import Page
from .saving import Download

_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def build_app(pipeline: Pipeline, history: TrafficHistory, pages: list[Page]) -> Starlette:
    """`pages` is kept to those that are open."""
    static = {file.name: file for file in files(__package__).joinpath("static").iterdir()}
    index = static.pop("index.html")

    async def home(request: Request) -> Response:
        return HTMLResponse(index.read_text("utf-8").replace("{home}", request.scope["home"]))

    async def asset(request: Request) -> Response:
        name = request.path_params["name"]
        if name not in static:
            return PlainTextResponse("Not Found", 404)
        return Response(static[name].read_bytes(), media_type=_MEDIA_TYPES[PurePath(name).suffix])

    async def converse(socket: WebSocket) -> None:
        pages.append(page := Page(pipeline, history, socket))
        try:
            await page.serve()
        finally:
            pages.remove(page)

    return Starlette(
        routes=[
            Route("/", home),
            Route("/static/{name}", asset),
            Route("/capture.jsonl", Download(pipeline, history), methods=["GET"]),
            WebSocketRoute("/socket", converse),
        ]
    )
