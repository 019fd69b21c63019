"""Finding columns by name, and putting users' text in messages."""

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import PurePath


def plain(name: str) -> str:
    """A name without the differences that people do not see."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def lookup(wanted: str, names: Sequence[str]) -> str | None:
    """The column of that name, whatever its letter case and surrounding spaces."""
    if wanted in names:
        return wanted
    key = plain(wanted)
    found = [name for name in names if plain(name) == key]
    if len(found) > 1:
        raise ValueError(
            f"{wanted!r} could be any of the columns {listed(found)}; spell it exactly."
        )
    return found[0] if found else None


def find(wanted: str, names: Sequence[str], where: str) -> str:
    found = lookup(wanted, names)
    if found is not None:
        return found
    keys = {plain(name): name for name in names}
    near = get_close_matches(plain(wanted), keys, n=1)
    hint = f"Did you mean {keys[near[0]]!r}?" if near else f"Its columns are {listed(names, 12)}."
    if sum(name.lstrip("-").replace(".", "").isdigit() for name in names) > len(names) / 2:
        hint += " If it has no header, use no_header=True and name columns by number."
    raise ValueError(f"{where} has no column {wanted!r}. {hint}")


def listed(values: Sequence[object], most: int = 4) -> str:
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def quoted(value: object) -> str:
    if isinstance(value, PurePath):  # its end tells most, so it is never cut
        return repr(str(value))
    return repr(value[:57] + "..." if isinstance(value, str) and len(value) > 60 else value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shell(text: str) -> str:
    """The text in quotes, as it would be typed after a flag."""
    return "'" + text.replace("'", "'\\''") + "'"
