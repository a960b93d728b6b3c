"""Prints Markdown tables, a line at a time."""


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    line(*cells)
    print("|---" * len(cells) + "|")


def milliseconds(seconds: float) -> str:
    """Three digits or more, without an exponent."""
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"
