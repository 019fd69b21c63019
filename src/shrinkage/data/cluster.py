"""A row source whose batches are Dask tasks."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

from shrinkage.data.rows import Result
from shrinkage.data.storage import spans

FAN_IN = 4


@dataclass(frozen=True)
class DaskSource:
    parts: Sequence[Any]  # delayed batches, in the order of the rows
    progress: bool = False

    def reduce(
        self, function: Callable[[Any], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        """Merge in a tree on the workers, so that only one result comes back."""
        from dask import delayed

        level = [delayed(function)(part) for part in self.parts]
        while len(level) > 1:
            level = [delayed(merge)(level[span]) for span in spans(len(level), FAN_IN)]
        if not self.progress:
            return level[0].compute()
        from distributed import futures_of
        from distributed.diagnostics.progressbar import TextProgressBar

        running = level[0].persist()
        with redirect_stdout(sys.stderr):
            TextProgressBar(futures_of(running))
        return running.compute()
