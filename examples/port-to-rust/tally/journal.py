"""Reads a journal, and finds its faults.

    2025-01-03 Groceries              ; a date and a description open an entry
        expenses:food     42.50       ; each posting is indented
        assets:bank                   ; one may leave out its amount, and takes what balances the entry

    2025-01-31 Interest
        assets:bank        0.12 = 957.62    ; the account must hold this much afterwards
        income:interest
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date

import dates
import money


@dataclass
class Posting:
    line: int
    account: str
    amount: int
    inferred: bool = False
    asserted: int | None = None


@dataclass
class Entry:
    line: int
    day: date
    description: str
    postings: list[Posting] = field(default_factory=list)


@dataclass(order=True)
class Fault:
    line: int
    message: str


def parse(text: str) -> tuple[list[Entry], list[Fault]]:
    """The entries by date, those of one day in the order written, and the faults by line.

    Each stage runs only if those before it found nothing, so that one slip is not reported many times.
    """
    entries, faults = read_entries(text)
    entries.sort(key=lambda entry: entry.day)
    faults = faults or [fault for entry in entries if (fault := balance(entry))]
    faults = faults or check_assertions(entries)
    return entries, sorted(faults)


def read_entries(text: str) -> tuple[list[Entry], list[Fault]]:
    entries: list[Entry] = []
    faults: list[Fault] = []
    for number, line in enumerate(text.split("\n"), start=1):
        words = line.partition(";")[0].split()
        if not words:
            continue
        try:
            if line[0] not in " \t":
                entries.append(Entry(number, dates.parse(words[0]), " ".join(words[1:])))
                continue
            posting = read_posting(number, words)
            if entries:
                entries[-1].postings.append(posting)
            elif not faults:
                raise ValueError("a posting needs a dated line above it")
        except ValueError as error:
            faults.append(Fault(number, str(error)))
    return entries, faults


def read_posting(line: int, words: list[str]) -> Posting:
    account = words[0]
    if "" in account.split(":"):
        raise ValueError(f"the account '{account}' has an empty part")
    match words[1:]:
        case []:
            return Posting(line, account, 0, inferred=True)
        case [amount]:
            return Posting(line, account, money.parse(amount))
        case [amount, "=", asserted]:
            return Posting(line, account, money.parse(amount), asserted=money.parse(asserted))
    raise ValueError("expected ACCOUNT [AMOUNT [= BALANCE]]")


def balance(entry: Entry) -> Fault | None:
    """Fills in the amount that was left out, or says why the entry cannot sum to zero."""
    if len(entry.postings) < 2:
        return Fault(entry.line, "an entry needs at least two postings")
    inferred = [posting for posting in entry.postings if posting.inferred]
    total = sum(posting.amount for posting in entry.postings)
    if len(inferred) > 1:
        return Fault(inferred[1].line, "only one posting may leave out its amount")
    if inferred:
        inferred[0].amount = -total
    elif total:
        return Fault(entry.line, f"the entry is off by {money.show(total)}")
    return None


def check_assertions(entries: list[Entry]) -> list[Fault]:
    held: Counter[str] = Counter()
    faults = []
    for entry in entries:
        for posting in entry.postings:
            held[posting.account] += posting.amount
            if posting.asserted is not None and posting.asserted != held[posting.account]:
                actual, asserted = money.show(held[posting.account]), money.show(posting.asserted)
                faults.append(Fault(posting.line, f"{posting.account} holds {actual}, not {asserted}"))
    return faults
