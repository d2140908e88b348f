"""The server of `gengdi app`, on 127.0.0.1 alone."""

import socket
import webbrowser
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from nicegui import app, run, ui

from gengdi.app.guard import HOST, Guard
from gengdi.app.handover import downloads
from gengdi.app.maps.routes import router as map_routes
from gengdi.app.shell import PAGES, Page, show
from gengdi.app.workbench import Workbench
from gengdi.core import InputError
from gengdi.core.messages import Quoted
from gengdi.workflow.project import project_path


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        cause = Quoted(getattr(error, "strerror", error))
        raise InputError("app.no_port", port=port, cause=cause) from None


def _add_page(bench: Workbench, page: Page) -> None:
    @ui.page(page.path, response_timeout=60)
    async def build() -> None:
        await show(bench, page)


def _drop_process_pool() -> None:
    """NiceGUI's is not used here, and its semaphores would outlive a terminated server."""
    if run.process_pool:
        run.process_pool.shutdown()
        run.process_pool = None


def serve(folder: Path, port: int, opens_browser: bool, language: str) -> None:
    """Prints the one URL that is let in, and serves until it is interrupted."""
    if not folder.expanduser().exists():
        raise InputError("app.no_folder", folder=folder)
    bench, listener = Workbench(project_path(folder), language), _listen(port)
    routes = FastAPI(openapi_url=None)
    routes.include_router(map_routes)
    downloads.add_routes(routes, bench)
    for page in PAGES:
        _add_page(bench, page)
    guard = Guard(routes, listener.getsockname()[1])
    app.on_startup(_drop_process_pool)
    app.on_startup(lambda: print(guard.url, flush=True))
    if opens_browser:
        app.on_startup(lambda: webbrowser.open(guard.url))
    app.on_shutdown(bench.close)
    ui.run_with(
        routes,
        title="gengdi",
        favicon=Path(__file__).with_name("icon.svg").read_text("utf-8"),
        reconnect_timeout=30,  # A run takes every core, and a laptop may sleep.
        show_welcome_message=False,
        gzip_middleware_factory=None,
    )
    config = uvicorn.Config(guard, log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
