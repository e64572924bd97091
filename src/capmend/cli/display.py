"""Results as people read them. Users' text is only ever appended as text, never parsed as markup."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.text import Text

from capmend.formats.records import Row
from capmend.support.progress import Meter

# Controls, marks that turn the writing direction round, and the undecodable bytes of a file name.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """`text` on one line, with whatever could steer a terminal spelt out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def warn(line: str) -> None:
    print(visible(line), file=sys.stderr, flush=True)


def show(row: Row, console: Console, *, edited: bool) -> None:
    """A captioned image, or what became of a caption."""
    text = Text()
    text.append(visible(row.file_name), "bold")
    if edited:
        text.append(f"  fit {row.extra['fit']:.2f}", "dim")
        text.append("\n  ")
        text.append(word_diff(row.extra["original"], row.extra["edits"]))
        if row.extra["flagged"]:
            text.append("\n  does not fit the image", "yellow")
        if row.extra["suggestion"]:
            text.append(f"\n  suggestion: {visible(row.extra['suggestion'])}", "yellow")
    else:
        text.append(f"  {visible(row.caption or '')}")
    for other in row.extra.get("alternatives") or ():
        text.append(f"\n  {other['score']:7.2f}  {visible(other['caption'])}", "dim")
    console.print(text, soft_wrap=True)


def word_diff(original: str, edits: list[dict]) -> Text:
    """As `git diff --word-diff` has it, so that it also reads without colour: A [-dog-]{+cat+} sleeps."""
    text, position = Text(), 0
    for edit in sorted(edits, key=lambda edit: edit["span"]):
        start, end = edit["span"]
        text.append(visible(original[position:start]))
        if edit["old"]:
            text.append(f"[-{visible(edit['old'])}-]", "red")
        if edit["new"]:
            text.append(f"{{+{visible(edit['new'])}+}}", "green")
        position = end
    return text.append(visible(original[position:]))


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


class RunMeter(Meter):
    def skip(self, count: int) -> None:
        """Count work that an earlier run did. It says nothing of the time left."""
        self.done = self.first = self.done + count
        self.started = time.monotonic()
        self.bar.reset(self.task, completed=self.done)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the bar off the terminal while lines are printed."""
        self.__exit__()
        yield
        self.__enter__()
