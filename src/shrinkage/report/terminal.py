"""What the commands print. Users' text is never taken for markup or escape codes."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from shrinkage.report.text import effects, headline
from shrinkage.text import figure, visible
from shrinkage.workflow.model_file import Saved

SCREEN_EFFECTS = 8


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def _table(headings: list[str], rows: list[list[str]]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for place, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _errors(rmse: float, mae: float, r2: float, baseline_rmse: float, **_: Any) -> str:
    return (
        f"RMSE {figure(rmse)} (predicting the mean: {figure(baseline_rmse)})   "
        f"MAE {figure(mae)}   R² {r2:.3f}"
    )


def print_model(saved: Saved, everything: bool) -> None:
    """One screen, or with `everything` each coefficient that is not zero."""
    console, accuracy = _console(), saved.accuracy
    console.print(visible(headline(saved)), style="bold")
    console.print(_errors(accuracy.rmse, accuracy.mae, accuracy.r2, accuracy.baseline_rmse))
    console.print(visible(f"Measured on {accuracy.method}.") + "\n", style="dim")
    if len(saved.comparison) > 1:
        rows = [
            [
                visible(m.model) + " (chosen)" * (m.model == saved.model),
                figure(m.rmse),
                figure(m.alpha),
                f"{m.nonzero:,}",
            ]
            for m in saved.comparison
        ]
        console.print(_table(["Model", "RMSE", "Alpha", "Features"], rows))
        console.print()
    used = [effect for effect in effects(saved) if effect.coefficient]
    shown = used if everything or len(used) <= SCREEN_EFFECTS + 2 else used[:SCREEN_EFFECTS]
    rows = [
        [
            visible(e.name, None if everything else 40),
            figure(e.coefficient),
            figure(e.per_deviation),
        ]
        + ([] if e.frequency is None else [f"{e.frequency:.0%}"])
        for e in shown
    ]
    headings = ["Feature", "Coefficient", "Per std. dev."] + ["Selected"] * bool(saved.stability)
    console.print(_table(headings, [*rows, ["(intercept)", figure(saved.intercept)]]))
    if len(shown) < len(used):
        console.print(
            f"and {len(used) - len(shown):,} more, in --json, --report or `shrinkage show`",
            style="dim",
        )
    _print_notes(console, saved.notes)


def print_score(score: dict[str, Any]) -> None:
    console = _console()
    console.print(f"{score['rows']:,} rows   {_errors(**score)}")
    _print_notes(console, score["notes"])


def _print_notes(console: Console, notes: list[str]) -> None:
    if notes:
        console.print()
    for note in notes:
        console.print(f"- {visible(note)}", soft_wrap=True)
