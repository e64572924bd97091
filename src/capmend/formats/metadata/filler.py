"""What cameras, phones and programs write into caption fields, which describes nothing.

Filler says nothing at all, and gives way to a caption. A program's notes are data, and are never replaced.
"""

import re
from collections.abc import Sequence

# Huawei's and Honor's phones store the shooting mode.
_MODES = (
    "hdr|rhdr|hdrpl|sdr|dav|cof|mde|nor|oznor|ozedf|edf|ptr|rbt|rpt|bty|fbt|btf|btr|bsh|dig|qrf|smart|vivi"
)
_MAKERS = (
    "olympus|sony|minolta|konica minolta|samsung|sanyo|kodak|pentax|ricoh|casio|nikon|canon|fujifilm|ge|benq"
)
_FILLER = re.compile(
    "|".join(
        (
            rf"(?:{_MODES})(?:[_, ]*(?:{_MODES}|soft|mh\d+))*",
            rf"(?:{_MAKERS}) (?:dsc|csc|digital (?:still )?camera|camera pictures)",
            r"digital ?(?:still ?)?(?:camera|image)|dsc|default",
            r"untitled|no (?:description|caption|title|comment)",
            r"(?:image ?)?description|user ?comments?|screenshot|picture|photo|image",
            r"my beautiful picture|exif[_ ]jpeg\w*|jpe?g|binary comment",
            r"\(?null\)?|none|unknown|n/a|\?{2,}|\ufffd+",
            r"<\s*(?:samsung|digimax|kenox|vluu)\b[^<>]*>",
            r"(?:[a-z]:[\\/]+)?dcim[\\/].*",  # drones and action cameras
            r"_?(?:img|dsc[fn]?|dji|gopr|pxl|pict|mvimg|sam|p)[_-]?\d{4}[\d_-]*(?:\.\w{3,4})?",
            r"lead technologies inc\..*",
            r"processed with (?:vsco|moldiv|snapseed).*|created with (?:the )?gimp.*",
            r"dcf \d\.\d",
        )
    ),
    re.IGNORECASE | re.DOTALL,
)
_NOTES = re.compile(
    "|".join(
        (
            r"\{.*\}|\[\s*[\[{\"\d].*\]",  # JSON, as from tifffile
            r"<(?!(?:p|div|span|a|b|i|em|strong|html)\b).*>",  # XML, as from OME, but no HTML
            r"(?:imagej=|aperio |shape=\(|maker:.*,date:|curve: ).*",
            r"(?:[\w.-]+=\S*\s*)++|(?:[a-z]{1,3}: ?-?\d+ ){3}.*",
        )
    ),
    re.IGNORECASE | re.DOTALL,
)
_PAIR = re.compile(r"\s*[a-z][\w .()/-]{0,40}(?:=|:\s*(?:-?\d|true|false|null))", re.IGNORECASE)
_MANY_PAIRS = 4  # fewer may follow a caption, as in "Growth by week, n=12, p=0.03"
# Comment fields are also where firmware and image generators keep their settings.
_SETTINGS = re.compile(r"^[{\[<]|\w ?=|\b\w+: ?-?[\d.]+ ?[,;]|\w_\w|[\0-\x08\ufffd]")
_UNSPACED_SCRIPTS = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")


def is_filler(text: str, camera: Sequence[str] = ()) -> bool:
    """`camera` is the make and the model."""
    text = " ".join(text.split()).casefold()
    names = (name.casefold() for name in (*camera, " ".join(camera)))
    return not text or bool(_FILLER.fullmatch(text)) or text.removesuffix(" image") in names


def is_notes(text: str) -> bool:
    """Whether this is a program's data, such as a stack's shape and scale, or `mode=night;iso=3200`."""
    pairs = [bool(_PAIR.match(item)) for item in re.split(r"[;,|&\r\n]", text) if item.strip()]
    is_list = sum(pairs) >= (2 if any(pairs[:1]) else _MANY_PAIRS) and 2 * sum(pairs) >= len(pairs)
    return bool(is_list or _NOTES.fullmatch(text.strip())) and not is_filler(text)


def is_prose(comment: str) -> bool:
    has_words = len(comment.split()) > 1 or _UNSPACED_SCRIPTS.search(comment)
    return bool(has_words) and not _SETTINGS.search(comment)
