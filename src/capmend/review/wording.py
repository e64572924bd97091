"""Messages as the page gives them."""

import re
from collections.abc import Sequence

_MOST_PROBLEMS = 100
_CLAUSES = re.compile(r"([:;] |\. )")
_OPTION = re.compile(r"(?<!\S)(--[a-z][a-z-]+|-o)(?![\w/.-]*[\w/])")


def problems(lines: Sequence[str]) -> list[str]:
    return [for_the_page(line) for line in lines[:_MOST_PROBLEMS]]


def for_the_page(message: str) -> str:
    """The cause, without a remedy that only the command line has."""
    cause, *rest = _CLAUSES.split(message)
    for mark, clause in zip(rest[::2], rest[1::2], strict=True):
        if not _OPTION.search(clause):
            cause += mark + clause
        elif "--overwrite" in clause:
            cause += f"{mark}tick Overwrite to replace it"
    return cause
