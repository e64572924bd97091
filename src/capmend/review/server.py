"""The web application, and the server that runs it."""

import errno
import mimetypes
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from capmend.errors import CapmendError
from capmend.review.guard import Guard
from capmend.review.model_host import ModelHost, ModelUnavailable
from capmend.review.routes import Review, router
from capmend.review.session import Outdated, Session

DEFAULT_PORT = 8765
_STATUS = {ModelUnavailable: 503, Outdated: 409, CapmendError: 400, FileNotFoundError: 404, OSError: 500}
_TAGS = {
    "rows": "The captions under review.",
    "decisions": "Deciding on rows.",
    "results": "What becomes of the decisions: exports, the source, and the model's memory.",
    "model": "Captioning and mending images that are not in the collection.",
}

mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say otherwise


def create_app(session: Session, models: ModelHost, host: str = "127.0.0.1") -> FastAPI:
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
        "A request with a foreign Host or Origin header gets 403.",
        version=version("capmend"),
        openapi_tags=[{"name": name, "description": text} for name, text in _TAGS.items()],
        docs_url=None,  # both load scripts from the network
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={RequestValidationError: _invalid, CapmendError: _failed, OSError: _failed},
    )
    app.state.review = review
    app.include_router(router)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app.add_middleware(Guard, host=host)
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


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def make_server(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False))


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    return _problem(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 422)


async def _failed(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
    return _problem(str(error), status)


def _problem(detail: str, status: int) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
