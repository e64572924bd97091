"""The web application, and the server that runs it."""

import errno
import mimetypes
import os
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from capmend.errors import CapmendError
from capmend.review.guard import Guard
from capmend.review.model_host import ModelHost, ModelUnavailable
from capmend.review.routes import decisions, model, results, rows
from capmend.review.routes.context import Review
from capmend.review.schemas import Problem
from capmend.review.session import Outdated, Session
from capmend.review.wording import for_the_page

DEFAULT_PORT = 8765
_STATUS = {ModelUnavailable: 503, Outdated: 409, CapmendError: 400, FileNotFoundError: 404, OSError: 500}

mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise


def create_app(session: Session, models: ModelHost, host: str = "127.0.0.1") -> FastAPI:
    """Its secret is `app.state.token`."""
    review = Review(session, models)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        review.background.start()
        yield
        review.background.stop()

    app = FastAPI(
        title="capmend review",
        summary="Caption images, mend captions, and decide on the edits to one caption file.",
        description="Every error is a JSON object whose `detail` names the cause. "
        "A request without `Authorization: Bearer TOKEN` gets 401; one with a foreign Host or Origin, 403.",
        version=version("capmend"),
        docs_url=None,  # both load scripts from the network
        redoc_url=None,
        lifespan=lifespan,
        responses={"default": {"model": Problem, "description": "The request was refused, or failed."}},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={RequestValidationError: _invalid, CapmendError: _failed, OSError: _failed},
    )
    app.state.review = review
    app.state.token = os.environ.get("CAPMEND_REVIEW_TOKEN", "").strip() or secrets.token_urlsafe()
    for routes in (rows, decisions, results, model):
        app.include_router(routes.router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard, host=host, token=app.state.token)
    return app


def listen(host: str, port: int | None) -> socket.socket:
    """With no port given, take the default one or, if that is in use, any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise CapmendError(f"cannot listen on {host}: {error.strerror}") from None
        if port is not None:
            raise CapmendError(f"port {port} is in use: choose another with --port") from None
        return listen(host, 0)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or answers wait on a delayed ACK
    return listener


def link(listener: socket.socket, token: str) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={quote(token, safe='')}"


def make_server(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False))


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    return _problem(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 422)


async def _failed(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
    return _problem(for_the_page(str(error)) if status == 400 else str(error), status)


def _problem(detail: str, status: int) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
