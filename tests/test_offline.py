"""The offline folder, built from made-up wheels with the package index turned off."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pip
import pytest
from packaging.requirements import Requirement

SCRIPT = Path(__file__).resolve().parents[1] / "offline" / "bundle.py"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
bundle = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
INDEX = {
    "gengdi-1": ["server[fast]", "torch", "pytest; extra == 'test'", "old; python_version<'3.12'"],
    "server-1": [
        "colorama; os_name == 'nt'",
        "uvloop; sys_platform != 'win32' and extra == 'fast'",
    ],
    "torch-1": ["cuda[blas]; platform_system == 'Linux'", "blas; platform_system == 'Linux'"],
    "torch-2": [],
    "cuda-1": ["blas==1; extra == 'blas'"],
    "blas-1": [],
    "blas-2": ["needless"],
    **{f"{name}-1": [] for name in ("colorama", "uvloop", "pytest", "old", "needless")},
}


def wheel(folder, release, requires=(), files=None):
    name, version = release.split("-")
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    info = {
        "METADATA": "\n".join([*lines, *(f"Requires-Dist: {line}" for line in requires)]),
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{release}-py3-none-any.whl", "w") as archive:
        for entry, text in info.items():
            archive.writestr(f"{release}.dist-info/{entry}", text)
        for entry, text in (files or {}).items():
            archive.writestr(entry, text)
    return path


@pytest.mark.parametrize(
    ("system", "python", "expected"),
    [
        ("windows", "3.12", "colorama-1"),
        ("linux", "3.12", "blas-1 cuda-1 uvloop-1"),
        ("macos", "3.11", "old-1 uvloop-1"),
    ],
)
def test_the_wheels_are_the_targets_and_no_others(tmp_path, system, python, expected):
    def download(lines):
        for wanted in map(Requirement, lines):
            releases = (name for name in INDEX if name.startswith(f"{wanted.name}-"))
            newest = max(name for name in releases if name[-1] in wanted.specifier)
            wheel(tmp_path, newest, INDEX[newest])

    download(["gengdi"])
    pins = {name: bundle.SpecifierSet("==1") for name in ("torch", "pytest")}
    bundle.gather(tmp_path, bundle.markers_of(bundle.SYSTEMS[system], python), pins, download)
    found = {path.name.removesuffix("-py3-none-any.whl") for path in tmp_path.iterdir()}
    assert found == {"gengdi-1", "server-1", "torch-1", *expected.split()}


def test_the_lock_is_read_for_the_target():
    windows, linux = (
        bundle.locked(bundle.markers_of(bundle.SYSTEMS[name], "3.12"))
        for name in ("windows", "linux")
    )
    assert (windows.keys() - linux.keys(), linux.keys() - windows.keys()) == (
        {"colorama"},
        {"uvloop"},
    )


def test_the_windows_scripts_suit_cmd(tmp_path):
    bundle.write_scripts(tmp_path, bundle.SYSTEMS["windows"], "3.12")
    for name in ("install.bat", "gengdi-app.bat"):
        text = (tmp_path / name).read_bytes().decode("ascii")
        assert text.count("\n") == text.count("\r\n") > 10 and "(" not in text
        unquoted = "".join(part for line in text.splitlines() for part in line.split('"')[::2])
        assert "%" not in unquoted.replace("%GENGDI_PYTHON%", "")
    assert "py -3.12" in (tmp_path / "install.bat").read_text()
    advice = (tmp_path / "setup" / "no-python.txt").read_text("utf-16")
    assert "64-bit Python 3.12" in advice and "64 位的 Python 3.12" in advice


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "mine.txt").touch()
    words = "--system", "windows", "--python", "3.12", "--out", tmp_path
    done = subprocess.run([sys.executable, SCRIPT, *words], capture_output=True, text=True)
    assert done.returncode == 2 and "not empty" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="runs the scripts for Linux")
def test_the_launcher_installs_once_and_opens_the_folder(tmp_path):
    folder, data = tmp_path / "离线 包 (1)", tmp_path / "某县 & 数据"
    files = {f"{name}.py": "" for name in ("lightgbm", "numba", "pyogrio", "rasterio", "torch")}
    files["gengdi.py"] = "import json, sys; print(json.dumps(sys.argv[1:]))"
    path = wheel(folder / "wheels", "gengdi-1", files=files)
    source = Path(pip.__file__).parent
    modules = (f for f in source.rglob("*") if f.is_file() and f.suffix != ".pyc")
    pip_files = {str(f.relative_to(source.parent)): f.read_bytes() for f in modules}
    wheel(folder / "setup", "pip-1", files=pip_files)
    (folder / "setup" / "requirements.txt").write_text(bundle.Wheel(path).pin)
    search = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])

    def launch(*words):
        variables = {"PATH": search, "HOME": str(tmp_path), "LANG": "C.UTF-8"}
        command = [folder / "gengdi-app.sh", *words]
        return subprocess.run(command, env=variables, capture_output=True, encoding="utf-8")

    bundle.write_scripts(folder, bundle.SYSTEMS["linux"], "3.99")
    assert "64 位的 Python 3.99" in (done := launch()).stderr and done.returncode == 1

    bundle.write_scripts(folder, bundle.SYSTEMS["linux"], PYTHON)
    intact = shutil.copy(path, tmp_path)
    wheel(folder / "wheels", "gengdi-1", files=files | {"torch.py": "damaged = True"})
    assert "安装失败" in (done := launch()).stderr and done.returncode == 1

    shutil.copy(intact, path)
    *said, arguments = launch(data, "--no-browser").stdout.splitlines()
    assert "安装完成" in said[-1] and json.loads(arguments) == ["app", str(data), "--no-browser"]
    assert json.loads(launch().stdout) == ["app", str(tmp_path / "gengdi-projects")]
