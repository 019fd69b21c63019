"""Tables and rows in memory, as Polars frames."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from shrinkage.data.storage import off_device
from shrinkage.tables.parts import header_names

ABSENT = (
    "None",
    "nan",
    "NaN",
    "NaT",
    "<NA>",
    "--",
)  # as Python, NumPy and pandas print it


def frame_of(data: Any) -> pl.DataFrame:
    """A Polars frame from a table in memory, a row as a dict or a list of numbers, or rows."""
    data = off_device(data)
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if hasattr(data, "to_dataframe") and hasattr(data, "dims"):  # xarray
        data = data.to_pandas() if hasattr(data, "shape") else data.to_dataframe()
    if isinstance(data, np.matrix):
        data = np.asarray(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if hasattr(data, "iloc") and data.ndim == 1:
        data = data.to_frame().T
    if hasattr(data, "iloc"):
        named = set(data.index.names) - {None}
        if (
            (named and named.isdisjoint(data.columns))
            or data.index.dtype.kind == "M"
            or _is_period(data.index)
        ):
            data = data.reset_index(allow_duplicates=True)
        columns = [(name, _from_pandas(values)) for name, values in data.items()]
    elif isinstance(data, pl.DataFrame) or hasattr(data, "__arrow_c_stream__"):
        columns = [(series.name, series) for series in pl.DataFrame(data).iter_columns()]
    elif isinstance(data, Mapping):
        columns = [(name, _series(v if np.ndim(v) else [v])) for name, v in data.items()]
    elif isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        columns = [(name, _series([row.get(name) for row in data])) for name in names]
    elif isinstance(data, list | tuple | np.ndarray) and len(data) and np.ndim(data) <= 2:
        cells = np.atleast_2d(data if isinstance(data, np.ndarray) else np.array(data, object))
        columns = [(str(place), _series(values)) for place, values in enumerate(cells.T, 1)]
    else:
        raise ValueError("Data must be a path, paths, a pandas, Polars or Arrow table, or a dict.")
    if len({len(values) for _, values in columns}) != 1:
        raise ValueError("The table needs columns, all of one length.")
    known = header_names([str(name) for name, _ in columns], "The table")
    return pl.DataFrame(
        [values.alias(name) for name, (_, values) in zip(known, columns, strict=True)]
    )


def _is_period(values: Any) -> bool:
    return bool(values.dtype.name.startswith("period"))


def _from_pandas(values: Any) -> pl.Series:
    """Polars' own conversion needs PyArrow, and fails on columns of mixed types."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
        return pl.Series(values.to_numpy())
    if values.dtype.kind == "m":
        return pl.Series((values / np.timedelta64(1, "s")).to_numpy(float, na_value=np.nan))
    if _is_period(values):
        values = values.dt.to_timestamp()
    text = _series(values.astype(object))
    return text.cast(pl.Categorical) if values.dtype.name == "category" else text


def _series(values: Any) -> pl.Series:
    if isinstance(values, np.ma.MaskedArray):
        return _series(values.data).set(pl.Series(np.ma.getmaskarray(values)), None)
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return pl.Series(values)
    if len(values) and all(isinstance(v, timedelta | np.timedelta64) for v in values):
        return pl.Series([v / np.timedelta64(1, "s") for v in np.array(values, "m8[ns]")])
    cells = (v if isinstance(v, str) else None if str(v) in ABSENT else str(v) for v in values)
    return pl.Series(list(cells), dtype=pl.String)
