"""Days and months of the Gregorian calendar."""

import re
from datetime import date

Month = tuple[int, int]

NAMES = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()


def parse(text: str) -> date:
    """Reads `2025-03-09` or `2025/3/9`."""
    match = re.fullmatch(r"([0-9]{4})([-/])([0-9]{1,2})\2([0-9]{1,2})", text)
    if not match:
        raise ValueError(f"'{text}' is not a date")
    try:
        return date(int(match[1]), int(match[3]), int(match[4]))
    except ValueError:
        raise ValueError(f"there is no day {text}") from None


def months(first: date, last: date) -> list[Month]:
    """Every month from that of `first` to that of `last`."""
    span = range(first.year * 12 + first.month - 1, last.year * 12 + last.month)
    return [(index // 12, index % 12 + 1) for index in span]


def show_month(month: Month) -> str:
    year, number = month
    return f"{NAMES[number - 1]} {year}"
