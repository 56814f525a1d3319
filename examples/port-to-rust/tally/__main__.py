"""tally: reports on a double-entry journal that is kept as plain text."""

import sys
from dataclasses import dataclass

import dates
import journal
import reports

USAGE = """\
usage: tally COMMAND FILE [ACCOUNT] [--from DATE] [--to DATE] [--depth N]

commands:
  check     list the faults in the journal
  balance   show the accounts as a tree, with their totals
  register  list the postings, with a running total
  monthly   show each account's total by month, with the average

FILE may be - for standard input. ACCOUNT includes the accounts under it.
"""

REPORTS = {"balance": reports.balance, "register": reports.register, "monthly": reports.monthly}

# Exit statuses other than 0.
FAULTY_JOURNAL, BAD_USAGE, UNREADABLE = 1, 2, 3


@dataclass
class Arguments:
    command: str
    file: str
    query: reports.Query


def parse_arguments(arguments: list[str]) -> Arguments:
    """Options may stand anywhere, as `--name value` or `--name=value`; the last of a kind wins."""
    query = reports.Query()
    words = []
    rest = iter(arguments)
    for argument in rest:
        if not argument.startswith("--"):
            words.append(argument)
            continue
        name, equals, value = argument.partition("=")
        if not equals:
            value = next(rest, "")
        if name == "--from":
            query.first = dates.parse(value)
        elif name == "--to":
            query.last = dates.parse(value)
        elif name == "--depth":
            if value not in list("123456789"):
                raise ValueError("--depth takes a number from 1 to 9")
            query.depth = int(value)
        else:
            raise ValueError(f"unknown option {name}")

    if not 2 <= len(words) <= 3:
        raise ValueError("expected a command, a file and at most one account")
    if words[0] != "check" and words[0] not in REPORTS:
        raise ValueError(f"unknown command {words[0]}")
    if len(words) == 3:
        query.account = words[2]
    return Arguments(words[0], words[1], query)


def read(file: str) -> str:
    with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
        return stream.read().decode("utf-8-sig")


def main(argv: list[str]) -> int:
    if "--help" in argv:
        print(USAGE, end="")
        return 0
    try:
        arguments = parse_arguments(argv)
    except ValueError as error:
        print(f"tally: {error}\n\n{USAGE}", end="", file=sys.stderr)
        return BAD_USAGE
    try:
        text = read(arguments.file)
    except (OSError, UnicodeDecodeError):
        print(f"tally: cannot read {arguments.file} as UTF-8 text", file=sys.stderr)
        return UNREADABLE

    entries, faults = journal.parse(text)
    # The faults are what `check` is asked for; to a report they are errors.
    for fault in faults:
        print(f"line {fault.line}: {fault.message}", file=sys.stdout if arguments.command == "check" else sys.stderr)
    if faults:
        return FAULTY_JOURNAL

    if arguments.command == "check":
        print(f"{len(entries)} {'entry' if len(entries) == 1 else 'entries'}, no faults")
    elif rows := reports.select(entries, arguments.query):
        print(REPORTS[arguments.command](rows), end="")
    else:
        print("no postings")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
