"""Paths that name values within JSON, such as `data.items`, `images[0]` and `turns[from=gpt].value`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

Trail = tuple[str | int, ...]  # the keys and indexes that lead to one value
_STEP = re.compile(r"\.?([^.\[\]]+)|\[([^\[\]]*)\]")


@cache
def steps(path: str) -> tuple[str, ...]:
    return tuple(name or inside.strip("\"'") or "*" for name, inside in _STEP.findall(path.removeprefix("$")))


def select(value: Any, path: str) -> list[tuple[Trail, Any]]:
    """Each value that the path leads to, with its trail."""
    found: list[tuple[Trail, Any]] = [((), value)]
    for step in steps(path):
        found = [((*trail, *more), inner) for trail, outer in found for more, inner in _follow(outer, step)]
    return found


def _follow(value: Any, step: str) -> Iterator[tuple[Trail, Any]]:
    if isinstance(value, dict):
        yield from (((key,), value[key]) for key in (value if step == "*" else [step]) if key in value)
    elif isinstance(value, list) and re.fullmatch(r"-?\d+", step):
        if -len(value) <= int(step) < len(value):
            yield (int(step) % len(value),), value[int(step)]
    elif isinstance(value, list):
        key, is_test, wanted = step.partition("=")
        for index, entry in enumerate(value):
            if step == "*" or (is_test and isinstance(entry, dict) and str(entry.get(key)) == wanted):
                yield (index,), entry
            elif isinstance(entry, dict) and step in entry:  # a name applies to each entry of a list
                yield (index, step), entry[step]
