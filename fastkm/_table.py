"""A small table of text, for terminals and notebooks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

MOST_ROWS = 60  # longer tables show their ends


def number(value: float) -> str:
    """Four significant digits, or all those before the point; blank for NaN."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e10 else f"{value:.4g}"


def plain(name: object) -> str:
    """A user's name for something, with line breaks and terminal codes spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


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
        padded = ("  ".join(map(str.rjust, line, widths)).rstrip() for line in lines)
        return "\n".join([*padded, self.note]).rstrip()

    def html(self) -> str:
        from html import escape

        def line(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line("td", row) for row in self.rows)
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table style="text-align: right">'
            f"<thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"
            + (f"<p>{escape(self.note)}</p>" if self.note else "")
            + "</div>"
        )
