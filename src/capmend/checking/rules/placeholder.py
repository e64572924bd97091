"""`placeholder`: text that fills the caption's place and describes nothing."""

from collections.abc import Iterator

from capmend.checking.rules.fault import Fault, pattern
from capmend.formats.metadata.filler import is_filler

MOST_WORDS = 12  # "ChatGPT Image Nov 2, 2026, 09_41_07 AM (1)" has eight

_EXTENSION = r"\.(?:jpe?g|png|gif|webp|avif|hei[cf]|svg|tiff?|bmp|jxl|dng|cr[23]|nef|arw|psd)"
_NAME = r"""
    (?:alt(?:ernative|ernate)?|text|tag|image|img|picture|pic|photo(?:graph)?|graphic|figure|fig|thumb(?:nail)?
    |screen ?(?:shot|capture)|caption|description|title|placeholder|untitled|unnamed|file|attachment|dsc[fn]?)
"""
_PLACEHOLDER = pattern(rf"""
    (?:(?:an?|the|my|your|no|some|enter|insert|add|default|sample|test|example|stock|featured|hero|header
      |banner|pasted|whatsapp|signal|chatgpt|generated|inline|missing)[ _-]){{0,3}}
    {_NAME}(?:[ _-]?{_NAME}){{0,3}}(?: (?:goes )?here| (?:not )?available| design| of)?
    (?:[\d\s_.,:#()-]|(?<=[\d ])(?:at|from|[ap]m|wa|copy|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))*
    |todo(?::.*)?|tbd|fixme|undefined|nan|nil|blank|empty|spacer|test|x{{3,}}|asdf\w*|\[object object\]
    |[-_.?*\s]+|(?:https?://|www\.|data:image/|file://)\S+|(?:\S+ ){{0,2}}\S+{_EXTENSION}(?:\?\S*)?
    |(?=.*\d)[\da-f_-]{{12,}}|\$?\{{[^{{}}]*\}}|\{{\{{[^{{}}]*\}}\}}|%\w+%?
""")
_FILE = pattern(rf"(?:{_NAME}|whatsapp)\b.*\d.*{_EXTENSION}|lorem ipsum(?: dolor.*)?")


def placeholder(text: str) -> Iterator[Fault]:
    """Such as "image", "Alt text", "IMG_4032.jpg" or an address."""
    if text.count(" ") < MOST_WORDS or text.startswith(("Lorem", "lorem")):
        bare = text.strip("[]<>\"'.") or text
        if _PLACEHOLDER.fullmatch(bare) or _FILE.fullmatch(bare[:255]) or is_filler(bare[:255]):
            yield Fault((0, len(text)), "This is a name or a placeholder, not a description.", None)
