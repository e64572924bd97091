"""Lines for people to read. They often hold file names and captions, which must not steer a terminal."""

import re
import sys

# Controls, marks that turn the writing direction round, and the undecodable bytes of a file name.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """`text` on one line, with whatever could steer a terminal spelt out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def warn(*lines: str) -> None:
    for line in filter(None, lines):
        print(visible(line), file=sys.stderr, flush=True)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
