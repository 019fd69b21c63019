"""One line of the benchmark, its verdict, and the table and chart made of such lines."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

# The least ratio to the fastest peer that each group aims at, where that is not 2.
TARGETS = {
    "loose peers": 1,
    "predict, many rows": 1,
    "predict, one row": 5,
    "search": 10,
    "relaxed cross-validation": 5,
    "stability selection": 5,
    "large file": 5,
    "Dask": 5,
}


@dataclass
class Result:
    group: str
    label: str
    ours: tuple  # seconds, gap, peak MB
    peers: dict  # name: the same, or the reason why there is none
    floor: float | None = None  # the time of the bare X.T @ X

    @property
    def fastest(self):
        timed = {name: found for name, found in self.peers.items() if not isinstance(found, str)}
        return min(timed, key=lambda name: timed[name][0], default=None)

    @property
    def ratio(self):
        return self.peers[self.fastest][0] / self.ours[0] if self.fastest else np.nan

    @property
    def verdict(self):
        target = next((ratio for end, ratio in TARGETS.items() if self.group.endswith(end)), 2)
        if not self.fastest:
            return "no peer"
        if self.ratio >= target:
            return "met"
        at_floor = self.floor and self.ours[0] <= 1.25 * self.floor
        return (
            "floor" if at_floor or ("path" in self.group and self.ours[0] < 1e-3) else "**missed**"
        )

    def line(self):
        cells = [self.group, self.label, *_figures(self.ours), self.fastest or ""]
        cells += _figures(self.peers[self.fastest]) if self.fastest else [""] * 3
        others = (
            f"{name} {found if isinstance(found, str) else _figures(found)[0]}"
            for name, found in self.peers.items()
            if name != self.fastest
        )
        cells += [f"{self.ratio:.1f}" if self.fastest else "", self.verdict, ", ".join(others)]
        return f"| {' | '.join(cells)} |"


HEADER = (
    "| Job | Problem | Ours, ms | Gap | MB | Fastest peer | ms | Gap | MB "
    "| Ratio | Target | Other peers, ms |\n"
    "|---|---|--:|--:|--:|---|--:|--:|--:|--:|---|---|"
)


def _figures(found):
    seconds, gap, memory = found
    return [
        np.format_float_positional(seconds * 1e3, 3, fractional=False, trim="-"),
        "" if np.isnan(gap) else f"{abs(gap):.0e}",
        "" if np.isnan(memory) else f"{memory:.0f}",
    ]


def grouped(results):
    order = list(dict.fromkeys(result.group for result in results))
    results = sorted(results, key=lambda result: order.index(result.group))
    return {group: list(found) for group, found in groupby(results, lambda result: result.group)}


def summary(results):
    lines = ["| Job | Cases | Geometric mean | Least | Missed |", "|---|--:|--:|--:|--:|"]
    for group, found in grouped(results).items():
        ratios = [result.ratio for result in found if result.fastest] or [np.nan]
        missed = sum("missed" in result.verdict for result in found)
        mean = np.exp(np.log(ratios).mean())
        lines.append(f"| {group} | {len(found)} | {mean:.1f}× | {min(ratios):.1f}× | {missed} |")
    return "\n".join(lines)


def table(results):
    return "\n".join([HEADER, *(r.line() for found in grouped(results).values() for r in found)])


def chart(results, path):
    from matplotlib.figure import Figure

    groups = grouped(results)
    ax = Figure((8, 1 + 0.3 * len(groups)), layout="constrained").subplots()
    for missed, style in (
        (False, {"label": "target met"}),
        (True, {"label": "missed", "marker": "x"}),
    ):
        points = [
            (result.ratio, row)
            for row, found in enumerate(groups.values())
            for result in found
            if ("missed" in result.verdict) == missed
        ]
        ax.scatter(*np.reshape(points, (-1, 2)).T, alpha=0.7, **style)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xscale="log", xlabel="fastest peer's time / ours (one mark per problem)")
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_yticks(range(len(groups)), groups)
    ax.invert_yaxis()
    ax.grid(alpha=0.3)
    ax.legend()
    ax.figure.savefig(path, dpi=110)
