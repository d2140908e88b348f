import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

import gengdi
from gengdi.core.language import LOCALE_VARIABLES
from gengdi.runtime import threads

# The tests compare networks bit for bit, which holds on the CPU only.
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")
# The commands follow the system's language, in subprocesses too.
for variable in LOCALE_VARIABLES:
    os.environ.pop(variable, None)
os.environ["LANG"] = "C.UTF-8"

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


LONGEST_FIRST = ("test_public_data", "demo", "test_crop_step", "test_craunet", "test_safe")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In several processes, the demo is made once, and no long file is left until last."""

    def group(item):
        return "demo" if "demo" in item.fixturenames else item.path.stem

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
    items.sort(key=lambda item: (*LONGEST_FIRST, group(item)).index(group(item)))


@pytest.fixture(scope="session", autouse=True)
def one_thread_per_process():
    with threads.limited(1 if "PYTEST_XDIST_WORKER" in os.environ else None):
        yield


def public(kind):
    """A folder of the public data, which is not part of the repository."""
    shared = Path(os.environ.get("GENGDI_SHARED", Path(__file__).parents[2] / "shared"))
    folder = shared / "data" / kind
    if not folder.is_dir():
        if os.environ.get("GENGDI_REQUIRE_DATA"):
            pytest.fail(f"{folder} is missing")
        pytest.skip(f"the public data is not in {folder}; see docs/data.md")
    return folder


@pytest.fixture(scope="session")
def public_land():
    return public("land")


@pytest.fixture(scope="session")
def public_soil():
    return public("soil")


@pytest.fixture(scope="session")
def public_crops():
    return public("crops")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The results of the synthetic demo county, in a path with Chinese and a space."""
    return gengdi.demo(tmp_path_factory.mktemp("demo") / "示例 县")


QUIET = ("quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def browser():
    programs = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(programs, None)):
        (pytest.fail if os.environ.get("GENGDI_REQUIRE_DATA") else pytest.skip)("needs Chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=[f"--disable-{feature}" for feature in QUIET]
        )
