"""Users' text and figures, made fit to show."""

import unicodedata
from collections.abc import Sequence
from html import escape

SHOWN_ROWS = 10  # of a table in a notebook


def visible(text: object, most: int | None = None) -> str:
    """The text with control characters spelt out, shortened in the middle to `most` characters."""
    hidden = ("Cc", "Cs", "Zl", "Zp")
    shown = "".join(
        repr(c)[1:-1] if unicodedata.category(c) in hidden or c in "\u202d\u202e\ufffe\uffff" else c
        for c in str(text)
    )
    return (
        shown
        if most is None or len(shown) <= most
        else f"{shown[: most // 2]}…{shown[1 - most // 2 :]}"
    )


def figure(value: float) -> str:
    """Four digits, or all the whole ones of a large number."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def html_summary(
    title: str,
    facts: str,
    headings: Sequence[str] = (),
    rows: Sequence[Sequence[object]] = (),
    notes: Sequence[str] = (),
) -> str:
    """A title, a line of facts and a small table, for a notebook. Users' text stays text."""

    def cell(tag: str, value: object) -> str:
        text = figure(value) if isinstance(value, float) else visible(value)
        # A notebook would take the text between two dollar signs for mathematics.
        return f"<{tag}>{escape(text).replace('$', '<span>$</span>')}</{tag}>"

    lines = ["".join(cell("th", heading) for heading in headings)]
    lines += ["".join(cell("td", value) for value in row) for row in rows]
    table = f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>" if rows else ""
    listed = f"<ul>{''.join(cell('li', note) for note in notes)}</ul>" if notes else ""
    return f"<div>{cell('strong', title)}{cell('p', facts)}{table}{listed}</div>"


def capitalised(words: str) -> str:
    """With a capital first, and the other letters as they are."""
    return words[:1].upper() + words[1:]
