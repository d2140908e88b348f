"""Zones as people name them in tables."""

from collections.abc import Sequence

from gengdi.core.text import fold

ZONE_COLUMN = ("zone", "zones", "township", "分区", "乡镇", "乡镇名称", "行政区")
TOTALS = ("total", "sum", "all", "合计", "总计", "小计", "全市", "全县")


def zone_named(written: str, zones: Sequence[str]) -> str:
    """The zone that a cell means, also if a spreadsheet has dropped its code's leading zeros."""
    for form in (str, fold, lambda name: fold(name).replace(" ", "").lstrip("0")):
        matches = [name for name in zones if form(name) == form(written)]
        if written and len(matches) == 1:
            return matches[0]
    return written


def is_total(name: str, zones: Sequence[str]) -> bool:
    return fold(name).replace(" ", "") in TOTALS and name not in zones
