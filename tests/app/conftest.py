"""The real server in a process of its own, and a browser that may reach nothing else."""

import shutil
import subprocess
import sys
import tempfile
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

PATIENCE_MS = 120_000  # Other tests share the cores, and a first run compiles its kernels.
expect.set_options(timeout=PATIENCE_MS)


class Server:
    def __init__(self, folder, language):
        self.folder, self._errors = folder, tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [
            sys.executable,
            "-m",
            "gengdi",
            "app",
            folder,
            "--no-browser",
            "--language",
            language,
        ]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=self._errors, text=True
        )
        self.url = self.process.stdout.readline().strip()
        self.origin = f"http://{urlsplit(self.url).netloc}"

    @property
    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        """Returns what it wrote to its standard error."""
        self.process.terminate()
        self.process.communicate()
        with self._errors as errors:
            errors.seek(0)
            return errors.read()


@pytest.fixture
def serve():
    servers = []

    def start(folder, language="en"):
        servers.append(Server(folder, language))
        return servers[-1]

    yield start
    errors = "".join(server.stop() for server in servers)
    assert "Traceback" not in errors and "leaked" not in errors, errors


@pytest.fixture
def open_app(serve, browser):
    """Opens a page of a folder's app on a laptop's screen. `page.server` is its server."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 650}), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: faults.append(error.error))
    local = ("http://127.0.0.1:", "data:", "blob:")
    context.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))

    def open_page(folder, path="/", language="en"):
        page = context.new_page()
        page.server = serve(folder, language)
        page.goto(page.server.url.replace("/?", f"{path}?"))
        page.wait_for_function("window.did_handshake")
        return page

    yield open_page
    context.close()
    assert not faults


@pytest.fixture
def demo_copy(demo, tmp_path):
    """The demo's folder with its results and their cache, so that a run takes seconds."""
    return shutil.copytree(demo.folder.parent, tmp_path / "示例 县")
