"""A small table of text, for terminals and notebooks."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple
lazy from html import escape

MOST_ROWS = 60  # longer tables show their ends
FEWEST_DIGITS, MOST_DIGITS = 4, 15


def digits_to_part(values: Iterable[float]) -> int:
    """The fewest significant digits that print unlike values differently."""
    values = [value for value in values if math.isfinite(value)]

    def count(digits: int) -> int:
        return len({number(value, digits) for value in values})

    return next(n for n in range(FEWEST_DIGITS, MOST_DIGITS + 1) if count(n) >= count(MOST_DIGITS))


def number(value: float, digits: int = FEWEST_DIGITS) -> str:
    """So many significant digits, or all those before the point; blank for NaN."""
    if math.isnan(value):
        return ""
    if 1000 <= abs(value) < 1e15:
        digits = max(digits, len(f"{abs(value):.0f}"))
    return f"{value:,.{digits}g}"


def shown_rows(count: int, also: Sequence[int] = ()) -> list[int | None]:
    """The rows to print, with None for each run that is left out."""
    if count <= MOST_ROWS:
        return list(range(count))
    end = MOST_ROWS // 3
    kept = {*range(end), *range(count - end, count), *also}
    return [i if i in kept else None for i in range(count) if i in kept or i - 1 in kept]


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ("  ".join(map(str.rjust, line, widths, strict=False)).rstrip() for line in lines)
        return "\n".join([*padded, self.note]).rstrip()

    def html(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line("td", row) for row in self.rows)
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table style="text-align: right">'
            f"<thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"
            + "".join(f"<p>{escape(line)}</p>" for line in self.note.splitlines() if line)
            + "</div>"
        )
