"""What the commands print. Users' text is never taken for markup or escape codes."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from shrinkage.report.text import coefficients, compared_name, effects, gain, headline, shortlist
from shrinkage.text import figure, visible
from shrinkage.workflow.model_file import Saved

SCREEN_ROWS, LONGEST_NAME, LONGEST_EFFECT = 8, 40, 31


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def _table(headings: list[str], rows: list[list[str]], text_last: bool = False) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for place, heading in enumerate(headings):
        is_text = not place or (text_last and place == len(headings) - 1)
        table.add_column(Text(heading), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _errors(rmse: float, mae: float, r2: float, baseline_rmse: float, **_: Any) -> str:
    return (
        f"RMSE {figure(rmse)} (predicting the mean: {figure(baseline_rmse)})   "
        f"MAE {figure(mae)}   R² {r2:.3f}"
    )


def print_model(saved: Saved, everything: bool) -> None:
    """One screen, or with `everything` each effect and each coefficient that is not zero."""
    console, accuracy = _console(), saved.accuracy
    console.print(visible(headline(saved)), style="bold", soft_wrap=True)
    console.print(_errors(accuracy.rmse, accuracy.mae, accuracy.r2, accuracy.baseline_rmse))
    if gained := gain(saved):
        console.print(gained, soft_wrap=True)
    console.print(visible(f"Measured on {accuracy.method}."), style="dim")
    if len(saved.comparison) > 1:
        rows = [
            [visible(compared_name(saved, m)), figure(m.rmse), figure(m.alpha), f"{m.nonzero:,}"]
            for m in (saved.comparison if everything else shortlist(saved))
        ]
        console.print("", _table(["Model", "RMSE", "Alpha", "Features"], rows))
    if saved.terms != "linear":
        _print_effects(console, saved, everything)
    if saved.terms == "linear" or saved.stability or everything:
        _print_coefficients(console, saved, everything)
    _print_notes(console, saved.notes)


def _how_many(count: int, everything: bool) -> int:
    return count if everything or count <= SCREEN_ROWS + 2 else SCREEN_ROWS


def _print_remainder(console: Console, count: int) -> None:
    if count:
        console.print(f"and {count:,} more, in --json, --report or `shrinkage show`", style="dim")


def _print_effects(console: Console, saved: Saved, everything: bool) -> None:
    longest, shown = (
        None if everything else LONGEST_EFFECT,
        _how_many(len(saved.effects), everything),
    )
    rows = [
        [visible(effect.name, longest), effect.size, visible(effect.shape, longest)]
        for effect in effects(saved, shown)
    ]
    console.print("", _table(["Column or pair", "Typical effect", "Shape"], rows, text_last=True))
    _print_remainder(console, len(saved.effects) - shown)


def _print_coefficients(console: Console, saved: Saved, everything: bool) -> None:
    used = [each for each in coefficients(saved) if each.value]
    shown = used[: _how_many(len(used), everything)]
    rows = [
        [
            visible(each.name, None if everything else LONGEST_NAME),
            figure(each.value),
            figure(each.per_deviation),
        ]
        + ([] if each.frequency is None else [f"{each.frequency:.0%}"])
        for each in shown
    ]
    headings = ["Feature", "Coefficient", "Per std. dev."] + ["Selected"] * bool(saved.stability)
    console.print("", _table(headings, [*rows, ["(intercept)", figure(saved.intercept)]]))
    _print_remainder(console, len(used) - len(shown))


def print_score(score: dict[str, Any]) -> None:
    console = _console()
    console.print(f"{score['rows']:,} rows   {_errors(**score)}")
    _print_notes(console, score["notes"])


def _print_notes(console: Console, notes: list[str]) -> None:
    if notes:
        console.print()
    for note in notes:
        console.print(f"- {visible(note)}", soft_wrap=True)
