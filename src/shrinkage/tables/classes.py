"""A target of labels: which classes it has, and which spellings stand for each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from shrinkage.tables import cells
from shrinkage.tables.amounts import RANGE
from shrinkage.tables.formats import Format, kind_of, units_inside
from shrinkage.tables.names import counted, listed
from shrinkage.tables.problems import Problems, are_few
from shrinkage.tables.survey import Evidence

MOST_CLASSES = 50
STRAY_ROWS, STRAY_SHARE = 2, 0.01  # a label with no more rows than both is taken for a slip


def holds_labels(found: Evidence) -> bool:
    """Whether a target is better taken for labels than for numbers, even ones inside text."""
    if found["declared labels"]:
        return True
    if kind_of(found, strict=False) != "text":
        return False
    filled, units = found["filled"], [each for each in units_inside(found) if each != RANGE]
    if units and are_few(filled - found[f"inside {units[0]}"], filled):
        return False
    return 2 * (found["number"] - found["label-like"] + found["range"]) < filled


def _keys(spellings: Iterable[str]) -> dict[str, str]:
    """What the spellings of one class share, as do Yes and yes, or 1 and 1.0."""
    written = pl.Series(list(spellings), dtype=pl.String)
    plain = cells.levels(written, numeric=True).zip_with(
        written.str.contains(r"^-?[\d.]+$"), written
    )
    return dict(zip(written, cells.level_keys(plain.fill_null(written)), strict=True))


def _in_order(label: str) -> tuple[float, str, str]:
    """Numbers by their value, and then text by the alphabet."""
    value = pl.Series([label]).cast(pl.Float64, strict=False).fill_nan(None).item()
    return float("inf") if value is None else value, label.casefold(), label


def class_format(name: str, counts: Counter[str], problems: Problems) -> Format:
    """From the rows of each spelling. A class goes by its commonest, which comes first."""
    by_key: dict[str, list[str]] = defaultdict(list)
    for spelling, key in _keys(sorted(counts, key=lambda each: (-counts[each], each))).items():
        by_key[key].append(spelling)
    sizes = {key: sum(counts[each] for each in own) for key, own in by_key.items()}
    rare = [
        key for key, size in sizes.items() if size <= min(STRAY_ROWS, STRAY_SHARE * counts.total())
    ]
    stray_rows = sum(sizes[key] for key in rare)
    if rare and len(sizes) - len(rare) >= 2 and are_few(stray_rows, counts.total()):
        shown, rows = listed([by_key.pop(key)[0] for key in rare]), counted(stray_rows, "row")
        problems.add(
            f"Column {name!r} has classes too rare to learn, in {rows}: {shown}. Correct them.",
            f"Left out {rows} whose class is too rare to learn, or a slip: {shown}.",
        )
    classes = sorted(by_key.values(), key=lambda own: _in_order(own[0]))
    examples = listed([own[0] for own in classes])
    if len(classes) > MOST_CLASSES or 2 * len(classes) > max(counts.total(), 4):
        problems.errors.append(
            f"Column {name!r} must hold numbers, or classes that recur, {MOST_CLASSES} at most. "
            f"It holds text with {len(classes):,} different values, such as {examples}."
        )
    elif len(classes) < 2:
        problems.errors.append(f"Column {name!r} has one class alone, {examples or 'or none'}.")
    places = {each: float(place) for place, own in enumerate(classes) for each in own}
    return Format("class", places=places)


def classes_of(form: Format) -> list[str]:
    firsts = {place: spelling for spelling, place in reversed(form.places.items())}
    return [firsts[place] for place in sorted(firsts)]


def known_class_format(
    name: str, counts: Counter[str], classes: Sequence[str], problems: Problems
) -> Format:
    """For new rows, whose labels must be a model's classes."""
    known = {key: float(place) for place, key in enumerate(_keys(classes).values())}
    places = {each: known[key] for each, key in _keys(counts).items() if key in known}
    if unknown := sorted(counts.keys() - places.keys()):
        count = sum(counts[each] for each in unknown)
        rows = counted(count, "row")
        problems.add(
            f"Column {name!r} has {listed(unknown)} in {rows}, but the model's classes are "
            f"{listed(classes, 8)}.",
            f"Left out {rows} of a class that the model does not know: {listed(unknown)}.",
            are_few(count, counts.total()),
        )
    return Format("class", places=places)
