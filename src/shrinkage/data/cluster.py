"""A row source whose batches are Dask tasks, and Dask collections whose rows must stay paired."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import dask
lazy from distributed import futures_of
lazy from distributed.diagnostics.progressbar import TextProgressBar

from shrinkage.data.storage import blocks_of

FAN_IN = 4
SHUFFLE_METHOD = "dataframe.shuffle.method"


def is_dask(values: Any) -> bool:
    """Whether this is a Dask array, frame or series, rather than a wrapper such as xarray's."""
    return hasattr(values, "to_delayed")


def partitions(values: Any) -> list[Any]:
    """One delayed value for each run of rows.

    Optimising would give X and y a shuffle each, which may order the same rows differently.
    Left as they are, they share one, and a shuffle by tasks repeats its order on every pass.
    """
    if hasattr(values, "chunks"):
        whole_rows = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
        return list(whole_rows.to_delayed(optimize_graph=False).ravel())
    with dask.config.set({SHUFFLE_METHOD: dask.config.get(SHUFFLE_METHOD, None) or "tasks"}):
        return list(values.to_delayed(optimize_graph=False))


def shuffles(parts: Sequence[Any], kind: str = "") -> set[str]:
    """The names of the shuffles behind these partitions. Those on "disk" never repeat an order."""
    names = {key[0] for key in parts[0].dask if isinstance(key, tuple)}
    return {name for name in names if f"{kind}shuffle" in name}


def require_paired(partitioned: Sequence[Sequence[Any]], others: Iterable[Any] = ()) -> None:
    """Refuse shuffled collections beside values that may have come from another shuffle.

    Those are collections with a shuffle of their own, and any `others` that are in memory.
    """
    first, *rest = (shuffles(parts, "disk") for parts in partitioned)
    in_memory = any(not is_dask(values) and hasattr(values, "__len__") for values in others)
    if any(each != first for each in rest) or (in_memory and any(map(shuffles, partitioned))):
        raise ValueError(
            "A Dask merge or sort may order its rows anew each time, so these rows would not stay "
            "paired. Pass columns of the one frame for all of them, or persist() the frame first."
        )


def computed_together(*values: Any) -> list[Any]:
    """The values, with the Dask collections among them computed in one go, as NumPy arrays."""
    lazy = {place: partitions(each) for place, each in enumerate(values) if is_dask(each)}
    if not lazy:
        return list(values)
    require_paired(list(lazy.values()), values)
    (computed,) = dask.compute(lazy)
    joined = {place: _joined(parts) for place, parts in computed.items()}
    return [joined.get(place, each) for place, each in enumerate(values)]


def _joined(parts: Sequence[Any]) -> Any:
    masked = any(isinstance(part, np.ma.MaskedArray) for part in parts)
    return np.ma.concatenate(parts) if masked else np.concatenate(parts)


@dataclass(frozen=True)
class DaskSource:
    parts: Sequence[Any]  # delayed batches, in the order of the rows
    progress: bool = False

    def reduce[Result](
        self, function: Callable[[Any], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        """Merge in a tree on the workers, so that only one result comes back."""
        level = [dask.delayed(function)(part) for part in self.parts]
        while len(level) > 1:
            level = [dask.delayed(merge)(level[block]) for block in blocks_of(len(level), FAN_IN)]
        if not self.progress:
            return level[0].compute()
        running = level[0].persist()
        with redirect_stdout(sys.stderr):
            TextProgressBar(futures_of(running))
        return running.compute()
