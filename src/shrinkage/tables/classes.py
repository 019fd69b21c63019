"""A target of labels: which classes it has, and which spellings stand for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from shrinkage.tables import cells
from shrinkage.tables.amounts import RANGE
from shrinkage.tables.formats import FEWEST_INSIDE, Format, kind_of, units_inside
from shrinkage.tables.names import counted, listed, quoted
from shrinkage.tables.problems import Problems, are_few
from shrinkage.tables.survey import Evidence

MOST_CLASSES = 50
STRAY_ROWS, STRAY_SHARE = 2, 0.01  # a label with no more rows than both is taken for a slip
MOST_NUMBERED = 10  # classes that are numbers: more are a measurement, with text among it
NUMBER_LIKE = re.compile(r"\W*\d[\d.,]*\W*")
ANSWERS = dict.fromkeys(("yes", "y", "true", "t", "1", "是"), "yes")
ANSWERS |= dict.fromkeys(("no", "n", "false", "f", "0", "否"), "no")


def holds_labels(found: Evidence) -> bool:
    """Whether a target is better taken for labels than for numbers, even ones inside text."""
    if found["declared labels"]:
        return True
    filled, distinct = found["filled"], [cell for _, _, cell in found.examples.get("filled", ())]
    is_in_one_unit = found["number"] == filled and len(found.by_kind("unit")) == 1
    is_amount = found["unit "] or found["date"] or is_in_one_unit
    if not is_amount and 0 < len(set(_keys(distinct).values())) <= FEWEST_INSIDE:
        return True  # as with <=50K and >50K
    if kind_of(found, strict=False) != "text":
        return False
    units = [each for each in units_inside(found) if each != RANGE]
    if units and are_few(filled - found[f"inside {units[0]}"], filled):
        return False
    return 2 * (found["number"] - found["label-like"] + found["range"]) < filled


def _keys(spellings: Iterable[str], as_answers: bool = False) -> dict[str, str]:
    """What the spellings of one class share: Yes and yes, 1 and 1.0; and `as_answers`, Y and 1."""
    written = pl.Series(list(spellings), dtype=pl.String)
    is_number = written.str.contains(r"^-?[\d.]+$")
    plain = cells.levels(written, numeric=True).zip_with(is_number, written).fill_null(written)
    keys = cells.level_keys(plain).str.to_lowercase().str.replace(r"(\p{L})\.$", "$1")
    return dict(zip(written, keys.replace(ANSWERS) if as_answers else keys, strict=True))


def _are_answers(spellings: Iterable[str]) -> bool:
    return set(_keys(spellings, as_answers=True).values()) == {"yes", "no"}


def _without_missing(counts: Counter[str]) -> tuple[Counter[str], list[str]]:
    spellings = pl.Series(list(counts), dtype=pl.String)
    missing = spellings.filter(cells.is_no_class(spellings)).sort().to_list()
    return Counter({each: count for each, count in counts.items() if each not in missing}), missing


def _in_order(label: str) -> tuple[float, str, str]:
    """Numbers by their value, and then text by the alphabet."""
    value = pl.Series([label]).cast(pl.Float64, strict=False).fill_nan(None).item()
    return float("inf") if value is None else value, label.casefold(), label


def class_format(
    name: str, counts: Counter[str], problems: Problems, is_asked: bool, is_weighted: bool
) -> Format:
    """From the rows of each spelling. A class goes by its commonest, which comes first.

    `is_asked` says that the caller has called for classes.
    """
    counts, missing = _without_missing(counts)
    if missing:
        problems.notes.append(
            f"Took {listed(missing)} in {name!r} for a missing class. If it is a class, respell it."
        )
    as_answers = _are_answers(each for each, count in counts.items() if count > STRAY_ROWS)
    by_key: dict[str, list[str]] = defaultdict(list)
    commonest_first = sorted(counts, key=lambda each: (-counts[each], each))
    for spelling, key in _keys(commonest_first, as_answers).items():
        by_key[key].append(spelling)
    classes = sorted(by_key.values(), key=lambda own: _in_order(own[0]))
    if not is_asked and (error := _as_measurement(name, commonest_first)):
        problems.errors.append(error)
    else:
        classes = classes if is_weighted else _without_slips(name, classes, counts, problems)
        rows = 2 * len(classes) if is_weighted else counts.total()
        problems.errors += _faults(name, [own[0] for own in classes], rows)
    if merged := [" = ".join(own) for own in classes if len(own) > 1]:
        problems.notes.append(f"Took these for one class each: {listed(merged)}.")
    places = {each: float(place) for place, own in enumerate(classes) for each in own}
    return Format("class", places=places)


def _as_measurement(name: str, spellings: list[str]) -> str | None:
    """An error, if most of the labels are numbers."""
    numbers = [each for each in spellings if NUMBER_LIKE.fullmatch(each)]
    if len(numbers) <= max(MOST_NUMBERED, len(spellings) / 2):
        return None
    text = next((each for each in spellings if not each[0].isdigit()), spellings[0])
    return (
        f"Column {name!r} mixes numbers with text, such as {quoted(text)}. If that means a missing "
        f"number, use na={f'{name}={text}'!r}. For classes, use categorical={name!r}."
    )


def _without_slips(
    name: str, classes: list[list[str]], counts: Counter[str], problems: Problems
) -> list[list[str]]:
    most = min(STRAY_ROWS, STRAY_SHARE * counts.total())
    rare = [own for own in classes if sum(counts[each] for each in own) <= most]
    stray_rows = sum(counts[each] for own in rare for each in own)
    if not rare or len(classes) - len(rare) < 2 or not are_few(stray_rows, counts.total()):
        return classes
    shown, rows = listed([own[0] for own in rare]), counted(stray_rows, "row")
    problems.add(
        f"Column {name!r} has classes too rare to learn, in {rows}: {shown}. Correct them.",
        f"Left out {rows} whose class is too rare to learn, or a slip: {shown}.",
    )
    return [own for own in classes if own not in rare]


def _faults(name: str, classes: list[str], rows: int) -> list[str]:
    if len(classes) > MOST_CLASSES or 2 * len(classes) > max(rows, 4):
        return [
            f"Column {name!r} must hold numbers, or classes that recur, {MOST_CLASSES} at most. "
            f"As classes it has {len(classes):,}, such as {listed(classes)}."
        ]
    alone = f"Column {name!r} has one class alone, {listed(classes) or 'or none'}."
    return [alone] if len(classes) < 2 else []


def classes_of(form: Format) -> list[str]:
    firsts = {place: spelling for spelling, place in reversed(form.places.items())}
    return [firsts[place] for place in sorted(firsts)]


def known_class_format(
    name: str, counts: Counter[str], classes: Sequence[str], problems: Problems
) -> Format:
    """For new rows, whose labels must be a model's classes."""
    counts, as_answers = _without_missing(counts)[0], len(classes) == 2 and _are_answers(classes)
    known = {key: float(place) for place, key in enumerate(_keys(classes, as_answers).values())}
    places = {each: known[key] for each, key in _keys(counts, as_answers).items() if key in known}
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
