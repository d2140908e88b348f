"""The columns that give each sample's depth, in the forms that soil tables have."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core import Message, Text
from gengdi.core.arrays import Floats, Indices, Mask
from gengdi.core.text import BLANKS, as_label, fold, without_unit
from gengdi.geo.io.tables.points import PointTable
from gengdi.soil.kriging.ordinary import site_ids
from gengdi.soil.settings import parse_range

MAX_DEPTH_CM, MAX_METRES = 5000, 3
MIN_STEP_CM, MIN_PROFILE_SHARE = 10, 0.1
MAX_SNIFFED_ROWS = 1000  # This many rows show what a column of an unknown name holds.

# Headers are matched in lower case, without cm or m, and with spaces between their words.
DEPTH = re.compile(r"深度|深$|depth|\b(dept?|dpth|shendu|(cy|qy)sd|hzdep[tb]|[ul](dep|hdicm))\b")
_LAYER = (
    r"(土壤?|[采取][样土]|样品|剖面|发生|分|soil|sampl\w*|genetic| )*"
    r"([层層][次位级别]?|horizon|layer|hzn?|hor|lyr|cengci)"
)
LAYER = re.compile(
    rf"{_LAYER} ?([编序代符]?号|名称?|代码|范围|name|id|no|num(ber)?|code|desi?gn\w*)?"
)
BOUND = re.compile(
    rf"({_LAYER}|[采取][样土])? ?"
    r"([上下顶底]边?[界限部]?|top|bot(tom)?|upper|lower|from|to|z ?[12])( (bound|limit)\w*)?"
)
OTHER_PROPERTY = re.compile(
    r"厚|水|土体|埋深|根|有效|障碍|耕作?层?深|[翻松]|"
    r"thick|water|rock|root|plou?[gw]|till|valley|sink|snow"
)
TOP = re.compile(
    r"[上顶起始]|top|upper|\b(from|start|min|up|hzdept|udep(th)?|uhdicm)\b|^(dep(th)?|深度|z) ?1$"
)
BOTTOM = re.compile(
    r"[下底终止]|结束|bot|lower|\b(to|end|max|low|base|hzdepb|ldep(th)?|lhdicm)\b|"
    r"^(dep(th)?|深度|z) ?2$"
)
SAMPLED = re.compile(r"[采取][样土]|samp")
LAYER_NAME = re.compile(
    r"(耕作?|表土?|亚表|犁底|心土|底土?|[上中下深])层|(top|sub) ?soil|[表心底]土|[表上中下底]部?"
)
SUBSOIL = re.compile(r"犁底|心土|底[土层]|亚表|[中下深]层|sub ?soil|^[bc][a-z]?\d?层?$")
CM_PER_UNIT = {r"cm|厘米|公分": 1, r"mm|毫米": 0.1, r"(?<![a-z])m(?![a-z])|米": 100}
DAY_AND_MONTH = re.compile(r"\d\d?月\d\d?日|\d\d?-[a-z]{3}|[a-z]{3}-\d\d?")
NUMBER_WITH_UNIT = r"^(\d*\.?\d+) ?(?:[cm]?m|厘?米|公分)$"
MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"


@dataclass(frozen=True)
class DepthColumn:
    """One column, or a pair for the top and the bottom."""

    columns: tuple[int, ...]
    header: Text
    labels: NDArray[np.str_]
    """Each row's layer as the user would name it; empty if it has none."""
    bounds_cm: Floats | None = None
    """Each row's top and bottom."""
    numbers_cm: Floats | None = None
    """Each row's depth, where that is one number."""

    def has_profiles(self, sites: Indices, rows: Mask) -> bool:
        """Whether some sites have samples of several layers."""
        rows = rows & (self.labels != "")
        differing = pd.Series(self.labels[rows]).str.lower().groupby(sites[rows]).nunique() > 1
        if self.numbers_cm is None or differing.mean() > MIN_PROFILE_SHARE:
            return bool(differing.any())
        # A few replicates whose depths differ slightly do not make a table of profiles.
        depths = pd.Series(self.numbers_cm[rows]).groupby(sites[rows])
        return bool((depths.max() - depths.min() >= MIN_STEP_CM).any())

    def is_layered(self, sites: Indices, rows: Mask) -> bool:
        """Whether the samples are of several layers, within a site or between sites."""
        if self.has_profiles(sites, rows):
            return True
        # A plain `depth` with one number per site may be the soil's depth, and not the sample's.
        if self.numbers_cm is not None and SAMPLED.search(fold(self.header)):
            depths = pd.Series(self.numbers_cm[rows])
            return bool(depths.max() - depths.min() >= 2 * MIN_STEP_CM)
        if self.bounds_cm is None:
            return len({bool(SUBSOIL.search(fold(name))) for name in self.layers(rows)}) > 1
        tops, bottoms = self.bounds_cm[:, rows & ~np.isnan(self.bounds_cm[0])]
        return bool(tops.max(initial=-np.inf) >= bottoms.min(initial=np.inf))

    def named(self, layer: str) -> Mask:
        spellings = [name for name in set(self.labels) if fold(name) == fold(layer)]
        return np.isin(self.labels, spellings)

    def layers(self, rows: Mask) -> list[str]:
        """The layers' labels in these rows, the commonest first."""
        counts = pd.Series(self.labels[rows & (self.labels != "")]).value_counts(sort=False)
        return list(counts.sort_values(ascending=False, kind="stable").index)


def header_words(header: str) -> str:
    text = re.sub(r"[\W_]+", " ", fold(re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", header)))
    return fold(re.sub(r"cm\b|厘米|\b(mm?|米)\b", "", text))


def _from_date(cell: str) -> tuple[int, int] | None:
    """Excel takes 10-20 for 20 October, and 10-40 for October 1940."""
    text = fold(cell)
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    months = [number for number, name in enumerate(MONTHS, 1) if name in text]
    if re.match(r"(19|20)\d\d[-/年]\d\d?([-/月]|$)", text):
        year, month, day = [*numbers, 1][:3]
    elif re.fullmatch(r"\d\d?/\d\d?/(19|20)\d\d", text):
        month, day, year = numbers
    elif DAY_AND_MONTH.fullmatch(text) and len(months + numbers) == 2:
        return min(months + numbers), max(months + numbers)
    else:
        return None
    low, high = sorted([month, day])
    return (high, year % 100) if low == 1 and year % 100 > high else (low, high)


def _in_cm(values: Floats, header: str, cells: list[str]) -> Floats:
    """Converts from the unit in the cell or the header. Without one, small fractions are metres."""

    def scale(text: str) -> float | None:
        return next((cm for unit, cm in CM_PER_UNIT.items() if re.search(unit, fold(text))), None)

    known = values[np.isfinite(values)]
    in_metres = abs(known).max(initial=0) <= MAX_METRES and (known % 1).any()
    default = scale(header) or (100 if in_metres else 1)
    scales = {cell: scale(cell) or default for cell in set(cells)}
    sign = -1 if known.max(initial=0) == 0 else 1  # Some tables give depths as negative numbers.
    return np.round(values * [sign * scales[cell] for cell in cells], 3) + 0.0


def _numbers(points: PointTable, column: int) -> Floats:
    """A column's numbers, including those that are followed by their unit."""
    with_unit = pd.Series(points.labels(column)).map(fold).str.extract(NUMBER_WITH_UNIT)
    numbers = points.numbers(column)
    return np.where(np.isnan(numbers), with_unit[0].astype(float), numbers)


def _with_bounds(columns: tuple[int, ...], header: Text, bounds: Floats) -> DepthColumn:
    bounds = np.where((bounds[0] < bounds[1]) & (bounds[0] < MAX_DEPTH_CM), bounds, np.nan)
    labels = ["" if np.isnan(top) else f"{top:g}-{bottom:g}" for top, bottom in bounds.T]
    return DepthColumn(columns, header, np.array(labels), bounds_cm=bounds)


def _read_pair(points: PointTable, columns: tuple[int, ...]) -> DepthColumn:
    top, bottom = (points.table.headers[column] for column in columns)
    values = np.array([_numbers(points, column) for column in columns])
    bounds = _in_cm(values, f"{top} {bottom}", points.labels(columns[1]))
    return _with_bounds(columns, Message("soil.samples.pair", top=top, bottom=bottom), bounds)


def _read_column(points: PointTable, column: int) -> DepthColumn:
    header, cells = points.table.headers[column], points.labels(column)
    labels = np.array(["" if fold(cell) in BLANKS else cell for cell in cells])
    ranges = {cell: _from_date(cell) or parse_range(cell) for cell in set(cells)}
    bounds = np.array([ranges[cell] or (np.nan, np.nan) for cell in cells], float).T
    half = np.count_nonzero(labels != "") / 2
    if np.count_nonzero(~np.isnan(bounds[0])) > half:
        ranged = _with_bounds((column,), header, _in_cm(bounds, header, cells))
        return replace(ranged, labels=np.where(ranged.labels == "", labels, ranged.labels))
    numbers = _numbers(points, column)
    # In a column such as 层次, 1, 2 and 3 count the layers.
    counts_layers = np.isin(numbers, [0, 1, 2]).any() and not (numbers > MIN_STEP_CM).any()
    counts_layers = counts_layers and not (numbers % 1 > 0).any()
    if np.count_nonzero(~np.isnan(numbers)) <= half or counts_layers:
        return DepthColumn((column,), header, labels)
    return DepthColumn((column,), header, labels, numbers_cm=_in_cm(numbers, header, cells))


def _holds_layers(cells: list[str]) -> bool:
    """Whether ranges from the surface, or layers' names, show a depth under any header."""
    distinct = set(map(fold, set(cells))) - BLANKS
    starts = [bounds[0] for cell in distinct if (bounds := parse_range(cell))]
    names = [cell for cell in distinct if LAYER_NAME.fullmatch(cell)]
    return (len(starts) if 0 in starts else 0) + len(names) > len(distinct) / 2


def _names_depth(header: str) -> bool:
    words, bare = header_words(header), header_words(without_unit(header))
    matches = DEPTH.search(words) or LAYER.fullmatch(bare) or BOUND.fullmatch(words)
    return bool(matches) and not OTHER_PROPERTY.search(words)


def _candidates(points: PointTable, skipped: Collection[int]) -> Iterator[DepthColumn]:
    headers = points.table.headers
    words = {i: header_words(header) for i, header in enumerate(headers) if i not in skipped}
    named = [i for i in words if _names_depth(headers[i])]
    named.sort(key=lambda i: not SAMPLED.search(words[i]))
    tops, bottoms = ([i for i in named if side.search(words[i])] for side in (TOP, BOTTOM))
    # The lower limit of a range, 下限, may also be its smaller number.
    for pair in (*product(tops, bottoms), *product(bottoms, tops)):
        candidate = _read_pair(points, pair)
        # A bare `from` or `upper` is a depth only if some layer starts at the surface.
        at_surface = np.char.startswith(candidate.labels, "0-").any()
        if at_surface or (DEPTH.search(words[pair[0]]) and (candidate.labels != "").any()):
            yield candidate
            break
    alone = not (tops and bottoms)
    yield from (_read_column(points, i) for i in named if alone or i not in tops + bottoms)
    sites = site_ids(points.x, points.y)
    # Classes of slope or of thickness are ranges too, but are the same all down a profile.
    head = list(islice(points.table.rows.values(), MAX_SNIFFED_ROWS))
    for i in sorted(words.keys() - named):
        if fold(headers[i]) in ("cm", "厘米") or _holds_layers([as_label(row[i]) for row in head]):
            column = _read_column(points, i)
            if column.has_profiles(sites, points.placed):
                yield column


def find_depth_columns(
    points: PointTable, named: list[str] | None, targets: Collection[int]
) -> list[DepthColumn]:
    """The columns that may give each sample's depth, the most plausible first."""
    if not points.placed.any():
        return []
    if named is not None:
        columns = tuple(points.column(name) for name in named if fold(name) != "none")
        if len(columns) == 2:
            return [_read_pair(points, columns)]
        return [_read_column(points, column) for column in columns]
    sites = site_ids(points.x, points.y)
    return sorted(
        _candidates(points, [*targets, *(points.axes or ())]),
        key=lambda candidate: (
            not candidate.is_layered(sites, points.placed),
            candidate.bounds_cm is None,
            candidate.numbers_cm is None,
        ),
    )
