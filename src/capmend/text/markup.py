"""A caption as the text that a reader sees, with every word still in its place."""

import re

# What CommonMark shows as no text of a description. A bold label that opens a line, such as "**Scene:**",
# and a heading only name what follows.
_MARKS = re.compile(
    r"""
      ^[ \t]*\#{1,6}[ \t].*
    | ^[ \t]*(?:(?:[-*+•>]|\d{1,3}[.)])[ \t]+)*
      (?:(?:\*\*|__)[^*_\n]{1,60}(?::(?:\*\*|__)|(?:\*\*|__):))?
    | [*`]+ | (?<![^\W_])_+ | _+(?![^\W_])
    | \[(?=[^\[\]\n]*\]\() | \]\([^()\s]*\)
    """,
    re.MULTILINE | re.VERBOSE,
)
_LOOK_ALIKES = str.maketrans("\u2010\u2011\u00a0\u202f", "--  ")  # hyphens and spaces that do not break


def plain(caption: str) -> str:
    """Markdown's marks become spaces, so a span of the result is a span of the caption."""
    return _MARKS.sub(lambda marks: " " * len(marks[0]), caption).translate(_LOOK_ALIKES)
