"""Numbers as people write them: with separators, currencies and units, as ranges, or in text."""

import re
from typing import Literal

import polars as pl

Mark = Literal[".", ","]

CURRENCY = r"(?:US|R|HK|NT|[AC])?\$|[€£¥₹₽₩₺]|\bRs\b\.?|\b(?:USD|EUR|GBP|INR|RMB|CNY)\b"
RANGE = "range"  # stands in for a unit, where the number is the middle of a range
_AMOUNT = r"[-+]?[\d.,](?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?"
_UNIT = r"[^\d\s.,:/+~-](?:[^\d,]{0,11}|[^\d,]{0,8}[23][^\d,]{1,5})[23]?"
_WITH_UNIT = rf"^(?<amount>{_AMOUNT}) ?(?<unit>{_UNIT})?$"
_DIGITS = r"\d+(?:[.,]\d+)*"
_RANGE = (
    rf"(?<low>{_DIGITS}) ?(?<low_unit>[\p{{L}}%]{{1,4}})?? ?(?:[-~–—至到]|to) ?(?<high>{_DIGITS})"
)
# A unit inside text is a word, or one character of a script that has no spaces between words.
_INSIDE = rf"(?<amount>{_DIGITS}) ?(?<unit>m2|\p{{Han}}|[\p{{L}}--\p{{Han}}]+|[%\x22])"
_MINUS = r"(?:(?:^|[\s(:=])(?<minus>-))"  # after a letter or a digit it is a hyphen, as in F-150
_SPELLINGS = {
    "m2": r"平方米|平方公尺|平米|平方|м2|кв\.? ?м|\bsq\.? ?m(?:eters?|etres?)?\b|\bsqm\b|\bqm\b",
    "sqft": r"\bsq\.? ?f(?:ee)?t\b|ft2",
    "kg": r"公斤|千克|кг|kgs\b",
    "km": r"公里|千米|км|kms\b",
}
_MULTIPLIER = re.compile(r"[千万萬亿億]|(?:k|lacs?|lakhs?|cr|crores?|million|mn)\b")
MULTIPLIERS = {
    **{"千": 1e3, "k": 1e3, "万": 1e4, "萬": 1e4, "亿": 1e8, "億": 1e8, "million": 1e6, "mn": 1e6},
    **dict.fromkeys(["lac", "lacs", "lakh", "lakhs"], 1e5),
    **dict.fromkeys(["cr", "crore", "crores"], 1e7),
}


def _normalised(text: pl.Series) -> pl.Series:
    """Full-width digits and ㎡ become plain, as does a typographer's minus."""
    return text.str.normalize("NFKC").str.replace_many(["−", "’"], ["-", "'"])


def _one_spelling(text: pl.Series) -> pl.Series:
    text = text.str.to_lowercase()
    for unit, spellings in _SPELLINGS.items():
        text = text.str.replace_all(spellings, unit)
    return text


def unit_keys(units: pl.Series) -> pl.Series:
    """What the spellings of one unit share: Kg, kgs and 公斤 are all kg."""
    distinct = units.drop_nulls().unique()
    keys = _one_spelling(_normalised(distinct)).str.replace(r"(\p{L}{3})s\.?$|(\p{L})\.$", "$1$2")
    keys = keys.str.replace_all(" ", "", literal=True)
    return units.replace_strict(distinct, keys, default="", return_dtype=pl.String)


def unit_key(unit: str) -> str:
    """The same for one. Most columns have none, and a wide table should not pay for each."""
    return unit_keys(pl.Series([unit]))[0] if unit else ""


def split_multiplier(key: str) -> tuple[float, str]:
    """A unit such as 万元 as its multiplier and the rest."""
    found = _MULTIPLIER.match(key)
    return (MULTIPLIERS[found[0]], key[found.end() :]) if found else (1.0, key)


def currencies(text: pl.Series) -> pl.Series:
    return _normalised(text).str.extract(f"({CURRENCY})")


def _without_currency(text: pl.Series) -> pl.Series:
    return text.str.replace(rf"^([-+]?)(?:{CURRENCY}) ?| ?(?:{CURRENCY})$", "$1")


def amounts_and_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split cells such as `$1,200` or `12 kg`. The amount is null where a cell is no such thing."""
    text = _normalised(text).str.replace(r"^\((.*)\)$", "-$1")  # accountants' negatives
    text = text.str.replace(r"^([-+]) ", "$1")
    groups = _without_currency(text).str.extract_groups(_WITH_UNIT).struct
    return groups.field("amount"), groups.field("unit").fill_null("")


def as_numbers(amounts: pl.Series, mark: Mark) -> pl.Series:
    """The amounts read with this decimal mark; null where that reading is impossible."""
    other = "," if mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    valid = amounts.str.contains(rf"^[-+]?(?:{grouped}|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$")
    digits = amounts.str.replace_all(f"[{other}' ]", "").str.replace(mark, ".", literal=True)
    return digits.cast(pl.Float64, strict=False).set(~valid.fill_null(False), None)


def _by_either_mark(amounts: pl.Series, mark: Mark) -> pl.Series:
    return as_numbers(amounts, mark).fill_null(as_numbers(amounts, "," if mark == "." else "."))


def _multipliers(keys: pl.Series) -> pl.Series:
    factors = {key: split_multiplier(key)[0] for key in keys.unique()}
    return keys.replace_strict(factors, default=1.0, return_dtype=pl.Float64)


def middles(text: pl.Series, mark: Mark) -> tuple[pl.Series, pl.Series]:
    """For cells such as `900 - 1100` or `8千-1.2万`: the middle in the last unit, and that unit."""
    plain = _normalised(text).str.replace_all(rf"(?:{CURRENCY}) ?", "")
    groups = plain.str.extract_groups(rf"^{_RANGE} ?(?<unit>{_UNIT})?$").struct
    low, high = (_by_either_mark(groups.field(end), mark) for end in ("low", "high"))
    unit, low_unit = unit_keys(groups.field("unit")), unit_keys(groups.field("low_unit"))
    low = low.zip_with(low_unit == "", low * _multipliers(low_unit) / _multipliers(unit))
    return ((low + high) / 2).set((low > high).fill_null(False), None), unit


def units_inside(text: pl.Series) -> pl.Series:
    """For each cell, the distinct units that follow a number in it."""
    found = _one_spelling(_normalised(text)).str.extract_all(_INSIDE)
    return found.list.eval(pl.element().str.extract(_INSIDE, 2)).list.unique()


def number_inside(text: pl.Series, unit: str, mark: Mark) -> pl.Series:
    """The first number in each cell that this unit follows; or for `RANGE`, the cell's middle."""
    if unit == RANGE:
        middle, units = middles(text, mark)
        return middle * _multipliers(units)
    is_word = not re.fullmatch(r"m2|[\u3400-\u9fff%\x22]", unit)
    ending = r"(?:[^\p{L}]|\p{Han}|$)" if is_word else ""
    literal = "".join(f"\\x{{{ord(character):x}}}" for character in unit)
    text = _one_spelling(_normalised(text))
    found = text.str.extract_groups(f"{_MINUS}?(?<digits>{_DIGITS}) ?{literal}{ending}").struct
    return _by_either_mark(found.field("minus").fill_null("") + found.field("digits"), mark)
