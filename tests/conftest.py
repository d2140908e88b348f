import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import gengdi

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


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
