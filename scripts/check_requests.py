#!/usr/bin/env python3
"""Checks recorded requests against the types of the official `openai` and `anthropic` packages.

usage: scripts/check_requests.py FOLDER

FOLDER holds what the tests' mock providers wrote under NAC_TEST_REQUESTS=FOLDER. A request must be valid, and may
hold no field that the types do not know, other than those that other Chat Completions servers add.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

TYPES: dict[str, TypeAdapter[object]] = {
    "completions": TypeAdapter(CompletionCreateParamsStreaming),
    "responses": TypeAdapter(ResponseCreateParamsStreaming),
    "messages": TypeAdapter(MessageCreateParamsStreaming),
}
EXTENSIONS = {"completions": {"reasoning", "reasoning_content", "reasoning_details", "extra_content", "cache_control"}}


def unknown(sent: object, accepted: object) -> Iterator[str]:
    """The fields that validation dropped. Walking the result also validates its lists, which pydantic defers."""
    if isinstance(sent, dict) and isinstance(accepted, Mapping):
        for key, value in sent.items():
            yield from unknown(value, accepted[key]) if key in accepted else [key]
    elif isinstance(sent, list):
        for item, valid in zip(sent, accepted, strict=True):
            yield from unknown(item, valid)


def main(folder: Path) -> None:
    checked: Counter[str] = Counter()
    for file in folder.glob("*.jsonl"):
        for line in file.read_bytes().splitlines():
            request = json.loads(line)
            kind = request["target"].split()[1].rsplit("/", 1)[1]
            accepted = TYPES[kind].validate_python(request["body"])
            if fields := set(unknown(request["body"], accepted)) - EXTENSIONS.get(kind, set()):
                sys.exit(f"{file}: the {kind} types do not know {sorted(fields)}")
            checked[kind] += 1
    if checked.keys() != TYPES.keys():
        sys.exit(f"{folder} has no requests for {sorted(TYPES.keys() - checked.keys())}")
    print(f"accepted: {dict(checked)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
