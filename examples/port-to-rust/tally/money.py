"""Amounts of money, held as whole cents so that sums are exact."""

import re

AMOUNT = re.compile(r"(-?)([0-9]{1,12}|[0-9]{1,3}(?:,[0-9]{3}){1,3})(?:\.([0-9]{1,2}))?")


def parse(text: str) -> int:
    """Reads an amount such as `12`, `-0.5` or `1,250.00`."""
    match = AMOUNT.fullmatch(text)
    if not match:
        raise ValueError(f"'{text}' is not an amount")
    sign, whole, fraction = match.groups("")
    cents = int(whole.replace(",", "")) * 100 + int(fraction.ljust(2, "0"))
    return -cents if sign else cents


def show(cents: int) -> str:
    """Writes an amount with two decimals and its thousands grouped."""
    whole, fraction = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}{whole:,}.{fraction:02}"


def divide(cents: int, parts: int) -> int:
    """Divides to the nearest cent. A tie goes to the even one, so that errors do not add up."""
    quotient, remainder = divmod(cents, parts)
    if 2 * remainder > parts or (2 * remainder == parts and quotient % 2 == 1):
        return quotient + 1
    return quotient
