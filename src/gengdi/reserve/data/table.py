"""Ready indicators from the user's table of Geohash cells."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.errors import InputError, Problems
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.core.text import BLANKS, CELL_ERROR, MISSING_CODES, as_label, fold, without_unit
from gengdi.geo.io.tables.table import Table
from gengdi.geo.summarise import Summary, looks_numeric
from gengdi.learn.scores import f1_score
from gengdi.reserve.data.geohash import ALPHABET, decode
from gengdi.reserve.data.units import Units
from gengdi.reserve.settings import CellTable

KEY_COLUMN = (
    "geohash",
    "geo_hash",
    "网格编码",
    *(
        f"geohash{joint}{end}"
        for joint in ("", "_", " ")
        for end in (*"456789", "code", "id", "编码")
    ),
)
# An outcome among the indicators would give the answers away.
NO_INDICATOR = re.compile(
    r"|lon|lat|x|y|id|fid|oid|objectid.*|序号|unnamed: \d+|zone|label.*|target|suitable|fails"
    r"|标签|因变量|.*(inflow|probability|open_ha|eligible_ha|流入|新增耕地|概率).*"
)
ALIKE, MIN_GAINED = 0.95, 20


def read_codes(table: Table) -> dict[int, str]:
    """By row. All are valid, of one length, and different."""
    column = table.find(KEY_COLUMN)
    assert column is not None
    codes = {row: fold(as_label(cells[column])) for row, cells in table.rows.items()}
    if table.ragged:
        raise InputError(f"row {listing(sorted(table.ragged))} does not fit the header's columns")
    length = Counter(map(len, codes.values())).most_common(1)[0][0]
    valid = re.compile(f"[{ALPHABET}]{{{length}}}")
    if odd := [
        f"{code or 'a blank'} (row {n})" for n, code in codes.items() if not valid.fullmatch(code)
    ]:
        raise InputError(f"{listing(odd, 5)} is no Geohash code of {length} characters")
    if not 4 <= length <= 9:
        raise InputError(f"its codes have {length} characters, and 4 to 9 are possible")
    if twice := [code for code, count in Counter(codes.values()).items() if count > 1]:
        raise InputError(f"has several rows for {listing(twice, 5)}")
    return codes


def _columns(table: Table, names: list[str]) -> list[int]:
    found = {name: table.find([fold(name)]) for name in names}
    if missing := [name for name, column in found.items() if column is None]:
        raise InputError(f"has no column {listing(missing)}; it has {listing(table.headers, 40)}")
    return [column for column in found.values() if column is not None]


def _is_indicator(names: Sequence[str]) -> bool:
    """By a column's header, and under a header of several rows by the lowest of its cells."""
    return not any(NO_INDICATOR.fullmatch(without_unit(name)) for name in names[:2])


def _read_column(
    table: Table, column: int, categorical: bool
) -> tuple[list[float], tuple[str, ...]]:
    texts = {row: as_label(cells[column]) for row, cells in table.rows.items()}
    filled = [row for row, text in texts.items() if fold(text) not in BLANKS]
    if failed := [row for row in filled if CELL_ERROR.fullmatch(texts[row])]:
        raise InputError(
            f"row {failed[0]}, column {table.headers[column]}: {texts[failed[0]]} is a formula's "
            "error. Correct it, or empty the cell"
        )
    if not categorical:
        numbers = {row: table.number(row, column) for row in filled}
        words = [row for row, number in numbers.items() if number is None]
        if not words:
            values = np.array([numbers.get(row) for row in texts], np.float64)
            return np.where(np.isin(values, MISSING_CODES), np.nan, values).tolist(), ()
        if looks_numeric(len(words), [texts[row] for row in filled]):
            raise InputError(
                f"row {words[0]}, column {table.headers[column]}: {texts[words[0]]} is no number. "
                "If the column holds codes, name it in `categorical`, or leave it out of `columns`"
            )
    spellings = {fold(texts[row]): texts[row] for row in reversed(filled)}
    keys = pd.Index(sorted(spellings))
    positions = keys.get_indexer([fold(text) for text in texts.values()])
    return np.where(positions < 0, np.nan, positions).tolist(), tuple(
        spellings[key] for key in keys
    )


def read_indicators(
    table: Table, codes: dict[int, str], settings: CellTable, units: Units, name: str, notes: Notes
) -> list[Summary]:
    assert units.precision
    rows, columns = decode(units.grid, units.precision, list(codes.values()))
    inside = (rows >= 0) & (rows < units.shape[0]) & (columns >= 0) & (columns < units.shape[1])
    at = rows[inside], columns[inside]
    if (missing := 1 - units.mapped[at].sum() / units.mapped.sum()) == 1:
        raise InputError("none of its cells lies in the mapped area")
    if missing >= 0.001:
        notes.add(
            f"{name} has no row for {missing:.1%} of the mapped cells; "
            "the models take a typical value there.",
            f"{name} 缺少 {missing:.1%} 的格网，模型在这些位置取典型值。",
        )
    chosen = _columns(table, settings.columns or [])
    if settings.columns is None:
        others = [i for i in range(len(table.headers)) if i != table.find(KEY_COLUMN)]
        chosen = [i for i in others if _is_indicator(table.names_of(i))]
        if left := listing(
            table.headers[i] for i in others if i not in chosen and table.headers[i]
        ):
            notes.add(
                f"{name}: left out, as they look like keys or outcomes: {left}. "
                "`columns` says which to use.",
                f"{name}：以下各列像是编号或结果，未用作指标：{left}。可用 columns 指定。",
            )
    if not chosen:
        raise InputError("has no column of indicators")
    categorical, found, problems = _columns(table, settings.categorical), [], Problems()
    for column in chosen:
        with problems.collect():
            numbers, labels = _read_column(table, column, column in categorical)
            values = np.full(units.shape, np.nan)
            values[at] = np.array(numbers)[inside]
            if np.isnan(values[units.mapped]).all():
                notes.add(
                    f"{name}: column {table.headers[column]} is empty, and is left out.",
                    f"{name}：{table.headers[column]} 列为空，未用作指标。",
                )
                continue
            found.append(Summary(table.headers[column], values, bool(labels), labels))
    problems.raise_any()
    return found


def refuse_outcomes(
    columns: Sequence[Summary], gained: NDArray[np.bool_], mapped: NDArray[np.bool_]
) -> None:
    """Whatever its name, a column may be the label of one of the periods."""
    for own in columns:
        known = mapped & ~np.isnan(own.values)
        lowest = own.values[known] == own.values[known].min()
        for label in gained[:, known]:
            alike = min(f1_score(label, lowest), f1_score(~label, ~lowest))
            opposite = min(f1_score(label, ~lowest), f1_score(~label, lowest))
            if label.sum() >= MIN_GAINED and max(alike, opposite) > ALIKE:
                raise InputError(
                    f"column {own.name} tells which cells gained cropland, and would give the "
                    "answers away. Name the columns to use in `columns`"
                )
