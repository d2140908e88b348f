"""Builds a folder that installs gengdi on a machine with no network.

    python offline/bundle.py --system windows --python 3.12 --out gengdi-offline

Any other flag goes to `pip download`.
"""

import argparse
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable
from email import message_from_bytes
from pathlib import Path
from typing import NamedTuple

# Every Python that can download has pip, so this script needs nothing installed.
from pip._vendor.packaging.requirements import Requirement
from pip._vendor.packaging.specifiers import SpecifierSet
from pip._vendor.packaging.utils import canonicalize_name

HERE = Path(__file__).resolve().parent
NEWEST_GLIBC = 28


class System(NamedTuple):
    sys_platform: str
    name: str
    machine: str
    platforms: list[str]
    script_suffix: str


def linux(machine: str) -> System:
    versions = [*(f"_2_{minor}" for minor in range(NEWEST_GLIBC, 4, -1)), "2014"]
    return System("linux", "Linux", machine, [f"manylinux{v}_{machine}" for v in versions], ".sh")


SYSTEMS = {
    "windows": System("win32", "Windows", "AMD64", ["win_amd64"], ".bat"),
    "linux": linux("x86_64"),
    "linux-arm": linux("aarch64"),
    "macos": System("darwin", "Darwin", "arm64", ["macosx_14_0_arm64"], ".command"),
}
Markers = dict[str, str]
Wanted = dict[str, SpecifierSet]


def markers_of(system: System, python: str) -> Markers:
    return {
        "os_name": "nt" if system.sys_platform == "win32" else "posix",
        "sys_platform": system.sys_platform,
        "platform_system": system.name,
        "platform_machine": system.machine,
        "platform_release": "",
        "platform_version": "",
        "platform_python_implementation": "CPython",
        "implementation_name": "cpython",
        "implementation_version": f"{python}.0",
        "python_full_version": f"{python}.0",
        "python_version": python,
    }


def applies(requirement: Requirement, markers: Markers, extra: str = "") -> bool:
    return not requirement.marker or requirement.marker.evaluate(markers | {"extra": extra})


class Wheel:
    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            (entry,) = (n for n in archive.namelist() if re.fullmatch(r"[^/]+-info/METADATA", n))
            metadata = message_from_bytes(archive.read(entry))
        self.path, self.name = path, canonicalize_name(metadata["Name"])
        self.version = metadata["Version"]
        self.requires = [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]

    @property
    def pin(self) -> str:
        """With its hash, by which the installer notices a damaged copy."""
        with self.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{self.name}=={self.version} --hash=sha256:{digest}"


def locked(markers: Markers) -> Wanted:
    """The tested versions. The lock has more packages than running needs, and lacks CUDA's."""
    lines = (HERE.parent / "requirements.lock").read_text("utf-8").splitlines()
    pins = (Requirement(line) for line in lines if line and not line.startswith("#"))
    return {canonicalize_name(pin.name): pin.specifier for pin in pins if applies(pin, markers)}


def needed(wheels: dict[str, Wheel], markers: Markers) -> Wanted:
    """What gengdi needs on the target, as far as the wheels at hand tell."""
    wanted: Wanted = defaultdict(SpecifierSet, gengdi=SpecifierSet())
    visits = [("gengdi", "")]
    for name, extra in visits:
        for requirement in wheels[name].requires if name in wheels else ():
            if applies(requirement, markers, extra):
                wanted[other := canonicalize_name(requirement.name)] &= requirement.specifier
                visits += {(other, part) for part in ("", *requirement.extras)} - set(visits)
    return wanted


def gather(
    folder: Path, markers: Markers, pins: Wanted, download: Callable[[list[str]], None]
) -> list[Wheel]:
    """Adds to gengdi's wheel all that it needs, one level at a time.

    pip cannot follow the dependencies itself: it would judge their markers by this machine.
    """
    limits: Wanted = defaultdict(SpecifierSet, pins)
    while True:
        wheels = {wheel.name: wheel for wheel in map(Wheel, sorted(folder.glob("*.whl")))}
        wanted, missing = needed(wheels, markers), []
        for name, specifier in wanted.items():
            limits[name] &= specifier
            if name in wheels and not limits[name].contains(wheels[name].version, True):
                wheels.pop(name).path.unlink()
            if name not in wheels:
                missing.append(f"{name}{limits[name]}")
        if not missing:
            break
        download(missing)
    for name in wheels.keys() - wanted.keys():
        wheels.pop(name).path.unlink()
    return list(wheels.values())


def write_scripts(folder: Path, system: System, python: str) -> None:
    is_windows = system.script_suffix == ".bat"

    def write(template: str, target: str, encoding: str = "utf-8") -> Path:
        text = (HERE / "templates" / template).read_text("utf-8")
        names = {"PYTHON": python, "DIGITS": python.replace(".", ""), "EXT": system.script_suffix}
        text = re.sub(r"@(PYTHON|DIGITS|EXT)@", lambda match: names[match[1]], text)
        (path := folder / target).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding, newline="\r\n" if is_windows else "\n")
        return path

    for name in ("install", "gengdi-app"):
        template = f"{name}.bat" if is_windows else f"{name}.sh"
        write(template, name + system.script_suffix, "ascii").chmod(0o755)
    write("install.py", "setup/install.py")
    write("README.txt", "README.txt", "utf-8-sig" if is_windows else "utf-8")
    # cmd reads a script in its code page, but its `type` shows UTF-16 rightly in any.
    write("no-python.txt", "setup/no-python.txt", "utf-16" if is_windows else "utf-8")


def pip(*words: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "pip", *words, "--quiet"]).returncode:
        sys.exit("pip failed, and says why above. No folder was written.")


def build(out: Path, system: System, python: str, pip_flags: list[str]) -> list[Wheel]:
    target = [f"--platform={platform}" for platform in system.platforms]
    target += [f"--python-version={python}", "--implementation=cp", "--only-binary=:all:"]
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as temporary:
        draft, markers = Path(temporary, "draft"), markers_of(system, python)

        def download(requirements: list[str], folder: str = "wheels") -> None:
            print("Fetching", *(Requirement(line).name for line in requirements), flush=True)
            pip("download", "--no-deps", "-d", draft / folder, *target, *pip_flags, *requirements)

        pip("wheel", "--no-deps", "--wheel-dir", draft / "wheels", HERE.parent)
        wheels = gather(draft / "wheels", markers, locked(markers), download)
        download(["pip"], "setup")  # Debian's Python comes without it.
        pins = "".join(f"{wheel.pin}\n" for wheel in wheels)
        (draft / "setup" / "requirements.txt").write_text(pins, "ascii")
        write_scripts(draft, system, python)
        shutil.copy(HERE.parent / "LICENSE", draft / "LICENSE.txt")
        if out.exists():
            out.rmdir()
        draft.rename(out)
    return wheels


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--system", required=True, choices=SYSTEMS, help="of the offline machine")
    parser.add_argument("--python", required=True, help="its version of Python, such as 3.12")
    parser.add_argument("--out", required=True, type=Path, help="a new folder")
    given, pip_flags = parser.parse_known_args()
    version, out = re.fullmatch(r"(3\.(\d+))(\.\d+)?", given.python), given.out.resolve()
    if not version or int(version[2]) < 11:
        parser.error("--python must be 3.11 or later, written as 3.12")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        parser.error(f"{out} is not empty. Name a new folder")
    wheels = build(out, SYSTEMS[given.system], version[1], pip_flags)
    megabytes = sum(file.stat().st_size for file in out.rglob("*.whl")) / 1e6
    print(
        f"Wrote {out}: {len(wheels)} wheels, {megabytes:,.0f} MB. Its README.txt says how to go on."
    )


if __name__ == "__main__":
    main()
