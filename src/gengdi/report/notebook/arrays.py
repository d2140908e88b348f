"""DataArrays whose `plot()` knows their colours.

A subclass of DataArray would not do, as xarray's own comparisons require the very same type. So
a map is a plain DataArray with its colours in `encoding`, which xarray keeps when an array is
sliced or copied and drops when it computes new values. With the first such map, `DataArray.plot`
becomes an accessor that draws these maps, and leaves every other array to xarray.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from gengdi.geo.colours import class_colours
from gengdi.geo.legend import Legend
from gengdi.report.notebook.plots import CLASSES, RAMP, can_draw, draw_array, masked

if TYPE_CHECKING:
    import xarray as xr


@cache
def _extend_plot() -> None:
    import xarray as xr
    from xarray.core.utils import UncachedAccessor
    from xarray.plot.accessor import DataArrayPlotAccessor

    class PlotAccessor(DataArrayPlotAccessor):
        __doc__ = DataArrayPlotAccessor.__doc__

        def __call__(self, **keywords: Any) -> Any:
            if not (array := self._da).encoding.keys() & {CLASSES, RAMP}:
                return super().__call__(**keywords)
            if keywords.keys() <= {"ax", "figsize"} and can_draw(array):
                import matplotlib.pyplot as plt

                if plt.get_fignums() and not any(keywords.values()):  # As xarray does.
                    keywords["ax"] = plt.gca()
                return draw_array(array, **keywords)
            return DataArrayPlotAccessor(masked(array))(**keywords)

    xr.DataArray.plot = UncachedAccessor(PlotAccessor)


def with_legend(array: "xr.DataArray", legend: Legend) -> "xr.DataArray":
    """A map of the legend's codes."""
    _extend_plot()
    array.encoding[CLASSES] = sorted(
        zip(legend.codes, legend.names, class_colours(legend), strict=True)
    )
    return array


def with_ramp(array: "xr.DataArray", ramp: Sequence[str]) -> "xr.DataArray":
    """A map of a quantity, with the colours from its lowest value to its highest."""
    _extend_plot()
    array.encoding[RAMP] = list(ramp)
    return array
