"""Installs gengdi from the wheels into the folder `environment`, and changes nothing else."""

import os
import subprocess
import sys
import venv
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1]
ENVIRONMENT = FOLDER / "environment"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
LAUNCHER = FOLDER / "gengdi-app@EXT@"

BEGUN = "Installing gengdi. This takes some minutes.\n正在安装 gengdi，需要几分钟。"
NOT_INSTALLED = """
The installation failed. Copy the whole folder again, to a short path on this machine's own disk
(such as D:\\gengdi on Windows) with some gigabytes free. It must have been built for this system.
安装失败。请把整个文件夹重新复制到本机硬盘上较短的路径（Windows 上如 D:\\gengdi），
并留出几 GB 空间。该文件夹须是为本机的操作系统制作的。"""
NOT_LOADED = """
A library of the system is missing. Install it, and then try again.
缺少系统运行库，请安装后重试。
    Windows: Microsoft Visual C++ Redistributable (x64)    Linux: libgomp1    macOS: libomp"""
DONE = f"""
Installed. Double-click {LAUNCHER.name} to start.
安装完成。双击 {LAUNCHER.name} 即可启动。"""


def fits() -> bool:
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return version == "@PYTHON@" and sys.maxsize > 2**32


def run(failure: str, *words: object) -> None:
    # The machine's settings of pip may name an index, or another place to install to.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("PIP_")}
    variables["PIP_CONFIG_FILE"] = os.devnull
    if subprocess.run([PYTHON, "-I", *map(str, words)], cwd=FOLDER, env=variables).returncode:
        sys.exit(failure)


def write_desktop_entry() -> None:
    """Linux's file managers open a script in an editor, and start only such an entry."""
    path = "".join(f"\\{mark}" if mark in '"`$\\' else mark for mark in str(LAUNCHER))
    command = f'sh "{path}"'.replace("\\", "\\\\").replace("%", "%%")
    text = f"[Desktop Entry]\nType=Application\nName=gengdi\nTerminal=true\nExec={command} %f\n"
    (entry := FOLDER / "gengdi-app.desktop").write_text(text, "utf-8")
    entry.chmod(0o755)


def install() -> None:
    print(BEGUN, flush=True)
    try:
        venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt")
        pip = max(FOLDER.glob("setup/pip-*.whl")) / "pip"
    except (OSError, ValueError) as error:
        sys.exit(f"{error}{NOT_INSTALLED}")
    sources = "--no-index", "--find-links=wheels", "--requirement=setup/requirements.txt"
    run(NOT_INSTALLED, pip, "install", "--quiet", "--no-warn-script-location", *sources)
    run(NOT_LOADED, "-c", "import lightgbm, numba, pyogrio, rasterio, torch")
    if sys.platform == "linux":
        write_desktop_entry()
    (ENVIRONMENT / "complete").touch()
    print(DONE)


if __name__ == "__main__":
    if "--fits" in sys.argv:
        sys.exit(not fits())
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")
    install()
