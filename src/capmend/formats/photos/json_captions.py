"""Captions that a captioner wrote as JSON, in a text sidecar or in `photo.json`."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from capmend.formats.limits import checked_caption
from capmend.formats.places import Splice, same_words
from capmend.formats.tables.json_paths import Trail
from capmend.formats.tables.json_text import JsonFile, JsonKey

# Keys are matched in lower case, with spaces between their words.
_CAPTION = re.compile(r"\b(?:captions?|description|desc|alt|summary)\b")
_DESCRIBES = re.compile(
    r"^text$|\b(?:subject|scene|setting|background|foreground|action|object|appearance|clothing|pose"
    r"|lighting|composition|environment)s?\b"
)
_BOOKKEEPING = re.compile(
    r"\b(?:id|seed|model|captioner|sampler|prompt|instruction|question|reasoning|thinking|file|filename|path|url"
    r"|source|licen[cs]e|copyright|credit|author|artist|user|owner|name|date|time|created|timestamp|status|error"
    r"|version|language|rating|camera|exif|meta|metadata|ocr|comment|note|shape|categories)s?\b"
)


class JsonCaptions:
    """A `CaptionHolder`. Its caption is the strings that describe the image, one a line.

    With `any_key`, the file is known to be a caption, so a string needs no telling key.
    """

    def __init__(self, data: bytes, any_key: bool = False) -> None:
        self._file = JsonFile(data)
        self._strings, self._blank = dict[Trail, str](), None
        for trail, text in _strings(self._file.document, ()):
            words = _words(trail)
            is_named = trail == ("text",) or _CAPTION.search(_words(trail[-1:]))
            if _BOOKKEEPING.search(words) or text.startswith(("{", "http")):
                continue
            if not text.strip():
                self._blank = self._blank or (trail if is_named else None)
            elif is_named or (
                len(text.split()) > 1 and (any_key or _CAPTION.search(words) or _DESCRIBES.search(words))
            ):
                self._strings[trail] = text.strip()
        self.has_place = bool(self._strings or self._blank)

    def alternatives(self) -> dict[Trail, str]:
        """A short and a long caption repeat each other, so there each string is a caption by itself."""
        whole = [trail for trail in self._strings if _CAPTION.search(_words(trail[:1]))]
        return self._strings if len(whole) > 1 else {}

    def caption(self, key: Trail | bool | None = None) -> str | None:
        return checked_caption(
            self._strings.get(key) if isinstance(key, tuple) else "\n".join(self._strings.values())
        )

    def splices(self, captions: Mapping[Any, str]) -> list[Splice]:
        new: dict[Trail, str] = {}
        for key, text in captions.items():
            new |= {key: text} if isinstance(key, tuple) else self._shared_out(text)
        changed = (trail for trail in new if not same_words(new[trail], self._strings.get(trail)))
        return self._file.splices({JsonKey(trail): new[trail] for trail in changed})

    def _shared_out(self, text: str) -> dict[Trail, str]:
        """Each line goes back to the string that it came from. One that has no line left is emptied."""
        if not self._strings:
            return {self._blank or ("caption",): text}
        old = [(trail, line) for trail, string in self._strings.items() for line in string.split("\n")]
        lines, position = text.split("\n"), 0
        shares: dict[Trail, list[str]] = {trail: [] for trail in self._strings}
        for number, line in enumerate(lines):
            rest = [one for _, one in old[position:]]
            if len(lines) == len(old):
                position = number
            elif line and (nearest := get_close_matches(line, rest, n=1)):
                position += rest.index(nearest[0])
            shares[old[position][0]].append(line)
        return {trail: "\n".join(share).strip() for trail, share in shares.items()}


def has_telling_key(data: bytes) -> bool:
    """For JSON that does not parse, or is in UTF-16."""
    keys = _words(tuple(re.findall(r'"([\w -]+)"\s*:', data.replace(b"\0", b"").decode("latin-1"))))
    return bool(_CAPTION.search(keys) or _DESCRIBES.search(keys))


def _strings(value: Any, trail: Trail) -> Iterator[tuple[Trail, str]]:
    if isinstance(value, str) and trail:
        yield trail, value
    elif isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(inner, (*trail, step))


def _words(trail: Trail) -> str:
    keys = " ".join(step for step in trail if isinstance(step, str))
    return re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", keys).lower().strip()
