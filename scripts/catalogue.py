#!/usr/bin/env python3
"""Regenerates the embedded catalogue from Pydantic's genai-prices (MIT licence).

usage: pip install -U genai-prices && scripts/catalogue.py

The package holds as Python objects the data that `nac models --refresh` downloads as JSON. This script only turns
them back into that JSON; nac makes the table, so a refreshed catalogue and the embedded one cannot differ in method.
"""

import dataclasses
import json
import os
import shutil
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

from genai_prices.data import providers

PROJECT = Path(__file__).resolve().parent.parent


def published(value: object) -> object:
    """One of the package's values, in the form in which it is published."""
    if isinstance(value, Decimal):
        return float(value)
    if dataclasses.is_dataclass(value) or type(value).__name__ == "ModelPrice":
        return {name.rstrip("_"): field for name, field in vars(value).items() if not name.startswith("_")}
    return str(value)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        data = Path(home, "prices.json")
        data.write_text(json.dumps(providers, default=published))
        command = ["cargo", "run", "--quiet", "--", "models", "--refresh", "--from", str(data)]
        subprocess.run(command, cwd=PROJECT, env={**os.environ, "NAC_HOME": home}, check=True)
        shutil.copyfile(Path(home, "models.tsv"), PROJECT / "src/providers/catalogue/models.tsv")


if __name__ == "__main__":
    main()
