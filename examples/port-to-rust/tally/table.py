"""Text in aligned columns."""

RULE: list[str] = []
"""A row that is drawn as a line."""


def render(alignment: str, rows: list[list[str]]) -> str:
    """Lays out `rows`. `alignment` has a `<` or a `>` for each column."""
    widths = [max(len(row[column]) for row in rows if row) for column in range(len(alignment))]
    lines = []
    for row in rows:
        cells = row or ["-" * width for width in widths]
        padded = (f"{cell:{side}{width}}" for cell, side, width in zip(cells, alignment, widths))
        lines.append("  ".join(padded).rstrip(" ") + "\n")
    return "".join(lines)


def shorten(text: str, width: int) -> str:
    """Cuts `text` to at most `width` characters, and marks the cut."""
    return text if len(text) <= width else text[: width - 1] + "…"
