"""Tables as CSV files that Excel opens as they are."""

from pathlib import Path
from typing import Any

import pandas as pd

from gengdi.core.text import escaped


def _as_text(cell: Any) -> Any:
    return escaped(cell) if isinstance(cell, str) else cell


def write_csv(
    path: Path, table: pd.DataFrame, decimals: int | None = 6, form: str | None = None
) -> None:
    table = table if decimals is None else table.round(decimals)
    table = table.rename(columns=_as_text)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = map(_as_text, table.iloc[:, position].tolist())
            table.isetitem(position, pd.Series(cells, table.index, object))
    # Without the byte order mark, Excel garbles Chinese names.
    table.to_csv(path, index=False, float_format=form, encoding="utf-8-sig", lineterminator="\n")
