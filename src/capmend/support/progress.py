"""Progress and time left, on standard error: a bar on a terminal, and a line a minute in a log."""

import sys
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from tqdm import tqdm

from capmend.support.messages import warn

LOG_EVERY = 60  # seconds
_LOGGED = {
    "delay": LOG_EVERY,
    "mininterval": LOG_EVERY,
    "bar_format": "{desc}: {n}/{total_fmt}, {remaining} left",
    "file": SimpleNamespace(write=lambda text: warn(text.strip())),  # without a bar's returns and blanks
}

BILLS: list[int] = []  # the tokens of each request that a server has answered, until a run collects them


def meter(label: str, total: int | None, items: Iterable[Any] | None = None, *, shown: bool = True) -> tqdm:
    """Iterate over it, or call its `update`. Its `initial` items were done earlier, and set no pace."""
    style = {} if sys.stderr.isatty() else _LOGGED
    return tqdm(items, label, total, leave=False, disable=not shown, miniters=1, smoothing=0, **style)
