"""A step's models by name."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import TypeVar

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Each entry is "module:attribute" within `package`, and is imported on first use.

    So the settings can list the names, and `--help` stays quick.
    """

    def __init__(self, package: str, entries: Mapping[str, str]) -> None:
        self._places = {name: f"{package}.{place}" for name, place in entries.items()}

    def __getitem__(self, name: str) -> T:
        return resolve_name(self._places[name])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    @property
    def modules(self) -> list[str]:
        """Importing these makes every class known that the models save."""
        return [place.partition(":")[0] for place in self._places.values()]
