"""The reserve step in a notebook: its answer, scores and plot, and its result from its files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core import Message
from gengdi.geo.colours import PROBABILITY_COLOURS
from gengdi.report.blocks import Paragraph
from gengdi.report.notebook.arrays import with_ramp
from gengdi.report.notebook.display import Shown
from gengdi.report.notebook.loaded import LoadedResult, Record, with_nan
from gengdi.report.notebook.plots import plot_array
from gengdi.report.numbers import AreaFormat
from gengdi.report.scores import Score
from gengdi.reserve.models.base import Factor

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

FLOAT32_COLUMNS = "probability", "expected_inflow_ha", "open_ha", "probability_5_years"
TOP_PROBABILITY = "top_cells", "probability"


def reserve_sentence(result: Any, start: int, area: AreaFormat) -> Message:
    years, expected = result.expected_inflow_years, area(result.total_expected_ha)
    return Message("reserve.answer", years=years, start=start, area=expected, unit=area.unit)


class ReserveView(Shown):
    """What the result of a run and a loaded one do alike."""

    plot_rank = 2

    @property
    def blocks(self: Any) -> Any:
        """The model's scores on held-out spatial blocks."""
        return self.tests[self.model].blocks

    @property
    def next_period(self: Any) -> Any:
        """Its scores on the last period, trained on the earlier ones. None with too few maps."""
        return self.tests[self.model].next_period

    def held_out_scores(self: Any) -> list[Score]:
        if not self.tests:
            return []
        test = self.next_period or self.blocks
        score = Score(
            step=Message("reserve.title"),
            model=self.model,
            measure=Message("reserve.precision"),
            held_out=Message("reserve.in_next_period" if self.next_period else "report.in_blocks"),
            value=test.average_precision,
            baselines={
                Message("reserve.beside_cropland"): test.edge_average_precision,
                Message("report.at_random"): test.random_average_precision,
            },
            naive=test.naive_precision,
        )
        return [score]

    def headline(self: Any) -> Iterator[Paragraph]:
        if hasattr(self, "expected_inflow_years"):  # An older summary does not state the span.
            area = AreaFormat(self.display.area_unit, self.total_expected_ha)
            yield Paragraph(reserve_sentence(self, self.display.start_year, area))

    def plot(self: Any, *, ax: Axes | None = None) -> Axes:
        """Draws the map of `probability`. Returns the Axes."""
        title = Message("reserve.probability_plot").text(self.display.language)
        return plot_array(self.probability(), title, ax)


def _scores(entry: Record) -> Record:
    scores = with_nan(entry)
    naive = max(scores.random_average_precision, scores.edge_average_precision)
    return Record(scores, naive_precision=naive, reliability=list(map(tuple, entry.reliability)))


def _validation(entry: Record) -> Record:
    return Record(
        blocks=_scores(entry.blocks),
        next_period=entry.next_period and _scores(entry.next_period),
        random_splits=with_nan(entry.random_splits),
    )


class LoadedReserve(ReserveView, LoadedResult):
    column_types: ClassVar = {"geohash": str, "fails": str}

    def _column_type(self, table: str, header: str) -> Any:
        if (table == "cells" and header in FLOAT32_COLUMNS) or (table, header) == TOP_PROBABILITY:
            return np.float32
        if table in ("indicators", "top_cells") and header != "geohash":
            return None  # These headers are the user's, and may be any word.
        return super()._column_type(table, header)

    @cached_property
    def tests(self) -> dict[str, Record]:
        entry = self._entry
        tests = {entry.model: entry.validation, **entry.other_models} if entry.validation else {}
        return {name: _validation(test) for name, test in tests.items()}

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self._table("scores") if self.tests else pd.DataFrame()

    @cached_property
    def indicators(self) -> pd.DataFrame:
        table = self._table("indicators")
        for position, dtype in enumerate(table.dtypes):
            if dtype.kind == "i":  # The file has no decimal point in a whole number.
                table.isetitem(position, table.iloc[:, position].astype(float))
        return table

    @property
    def buffer(self) -> int:
        return self._entry.validation.buffer

    @property
    def total_expected_ha(self) -> float:
        return self._entry.expected_inflow_ha

    @property
    def importance(self) -> dict[Factor, float]:
        return {Factor(f.name, f.is_given, f.categorical): f.share for f in self._entry.importance}

    @property
    def suitable(self) -> NDArray[np.bool_]:
        return self.probability().to_numpy() >= self._entry.settings.suitable

    def _map(self, name: str) -> xr.DataArray:
        return with_ramp(self._array(name, name), PROBABILITY_COLOURS)

    def probability(self) -> xr.DataArray:
        return self._map("probability")

    def probability_5_years(self) -> xr.DataArray:
        return self._map("probability_5_years")

    def expected_inflow(self) -> xr.DataArray:
        return self._map("expected_inflow_ha")
