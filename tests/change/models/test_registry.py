import subprocess
import sys

from made import project

import gengdi

LOAD = """
import sys, gengdi
maps = {year: f"lu{year}.tif" for year in (2000, 2005, 2010)}
gengdi.check({"land": {"maps": maps}, "change": {"years": 2020, "trained": "out/change/model.npz"}})
assert not {"torch", "sklearn"} & set(sys.modules)
"""


def test_loading_a_small_model_imports_no_large_library(tmp_path):
    gengdi.run(project(tmp_path), tmp_path / "out")
    subprocess.run([sys.executable, "-c", LOAD], cwd=tmp_path, check=True)
