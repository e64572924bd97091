"""What a rule reports, and how rules write their patterns."""

import re
from typing import NamedTuple

from capmend.text.spans import Span

# A finding's doubt. These are two grades, not measured chances: `edit` applies the fix of a sure finding,
# and only offers that of a likely one, which a person might have typed on purpose.
SURE, LIKELY = 0.99, 0.6


class Fault(NamedTuple):
    span: Span
    reason: str
    new: str | None = ""  # what replaces the span; None if no fix is safe
    doubt: float = SURE


def pattern(source: str) -> re.Pattern[str]:
    """Ignores case. A line break and its indent are layout, and ' also stands for a curly apostrophe."""
    return re.compile(re.sub(r"\n *", "", source).replace("'", "(?:'|’)"), re.IGNORECASE)
