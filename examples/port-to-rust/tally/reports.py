"""The reports. Each takes at least one row, in order of date, and returns a table."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

import dates
import money
import table
from journal import Entry

DESCRIPTION_WIDTH = 24


@dataclass
class Query:
    """Which postings to report on. Both ends of the period belong to it."""

    account: str | None = None
    first: date = date.min
    last: date = date.max
    depth: int | None = None


@dataclass
class Row:
    """A posting, with what its entry says about it."""

    day: date
    description: str
    account: str
    amount: int


def select(entries: list[Entry], query: Query) -> list[Row]:
    """The postings that match, whatever the letter case, with their accounts cut to the query's depth."""
    prefix = "" if query.account is None else query.account.lower() + ":"
    return [
        Row(entry.day, entry.description, ":".join(posting.account.split(":")[: query.depth]), posting.amount)
        for entry in entries
        if query.first <= entry.day <= query.last
        for posting in entry.postings
        if (posting.account.lower() + ":").startswith(prefix)
    ]


def balance(rows: list[Row]) -> str:
    """Each account's total includes those of the accounts under it."""
    totals: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        parts = tuple(row.account.split(":"))
        for depth in range(1, len(parts) + 1):
            totals[parts[:depth]] += row.amount
    lines = [["  " * (len(parts) - 1) + parts[-1], money.show(total)] for parts, total in sorted(totals.items())]
    return table.render("<>", [*lines, table.RULE, ["total", money.show(sum(row.amount for row in rows))]])


def register(rows: list[Row]) -> str:
    """A date and description that repeat those of the line above are left out."""
    lines = [["date", "description", "account", "amount", "total"], table.RULE]
    total = 0
    above = None
    for row in rows:
        total += row.amount
        heading = [row.day.isoformat(), table.shorten(row.description, DESCRIPTION_WIDTH)]
        shown = ["", ""] if heading == above else heading
        lines.append([*shown, row.account, money.show(row.amount), money.show(total)])
        above = heading
    return table.render("<<<>>", lines)


def monthly(rows: list[Row]) -> str:
    """The accounts that moved most come first. Months without postings count towards the average."""
    months = dates.months(rows[0].day, rows[-1].day)
    sums: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(months))
    for row in rows:
        sums[row.account][months.index((row.day.year, row.day.month))] += row.amount

    def line(label: str, amounts: list[int]) -> list[str]:
        average = money.divide(sum(amounts), len(months))
        return [label, *(money.show(amount) if amount else "." for amount in amounts), money.show(average)]

    # The sort is stable, so accounts that tie stay in the order in which they first appeared.
    ranked = sorted(sums.items(), key=lambda item: -abs(sum(item[1])))
    lines = [["account", *map(dates.show_month, months), "average"], table.RULE]
    lines += [line(account, amounts) for account, amounts in ranked]
    lines += [table.RULE, line("total", [sum(column) for column in zip(*sums.values())])]
    return table.render("<" + ">" * (len(months) + 1), lines)
