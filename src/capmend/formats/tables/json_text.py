"""JSON and JSON Lines, changed in place: the caption's string is replaced, and no other byte."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from capmend.errors import CapmendError
from capmend.formats.limits import checked_caption, not_utf8
from capmend.formats.places import Splice
from capmend.formats.tables.json_paths import Trail

_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[\s,:\ufeff]*")


class JsonKey(NamedTuple):
    trail: Trail
    image: tuple[Trail, str] | None = None  # where and how the image is named, which shows if rows have moved


class JsonFile:
    def __init__(self, data: bytes) -> None:
        self._size, self._ascii = len(data), data.isascii()
        try:
            self._text = data.decode()
            self.document = _DECODER.decode(self._text.lstrip("\ufeff"))
        except UnicodeDecodeError:
            raise not_utf8("it") from None
        except (ValueError, RecursionError) as error:
            raise CapmendError(f"not valid JSON: {error}") from None

    def caption(self, key: JsonKey) -> str | None:
        try:
            if key.image and str(self._at(key.image[0])) != key.image[1]:
                raise LookupError
            holder, last = self._at(key.trail[:-1]), key.trail[-1]
            return checked_caption(holder.get(last) if isinstance(holder, dict) else holder[last])
        except (LookupError, TypeError):
            raise CapmendError("its rows have changed since it was read") from None

    def splices(self, captions: Mapping[JsonKey, str]) -> list[Splice]:
        return [
            Splice(0, self._size, self.with_captions({key.trail: text for key, text in captions.items()}))
        ]

    def with_captions(self, captions: Mapping[Trail, str]) -> bytes:
        pieces, position = [], 0
        edits: list[tuple[int, int, str]] = []
        self._find(self._skip(0), captions, edits)
        for start, end, new in edits:
            pieces += [self._text[position:start], new]
            position = end
        return "".join([*pieces, self._text[position:]]).encode()

    def _at(self, trail: Trail) -> Any:
        value = self.document
        for step in trail:
            value = value[step]
        return value

    def _skip(self, position: int) -> int:
        match = _BETWEEN.match(self._text, position)
        return match.end() if match else position

    def _find(self, start: int, captions: Mapping[Trail, str], edits: list[tuple[int, int, str]]) -> int:
        """Add the edits within the value at `start`, and return its end. The text is known to be valid."""
        if not captions or () in captions:
            end = _DECODER.raw_decode(self._text, start)[1]
            edits += [(start, end, self._string(captions[()]))] if captions else []
            return end
        below = _by_first_step(captions)
        missing, end, index = dict(below), start + 1, 0
        while self._text[position := self._skip(end)] not in "]}":
            step: str | int = index
            if self._text[start] == "{":
                step, position = _DECODER.raw_decode(self._text, position)
            end, index = self._find(self._skip(position), below.get(step, {}), edits), index + 1
            missing.pop(step, None)
        for step, wanted in missing.items():
            edits.append(
                (end, end, f"{', ' * bool(index)}{self._string(str(step))}: {self._string(wanted[()])}")
            )
            index += 1
        return position + 1

    def _string(self, text: str) -> str:
        """A file that is all ASCII stays so, as its readers may open it in any encoding."""
        return json.dumps(text) if self._ascii else encode(text).decode()


class JsonLines:
    """A trail starts with the line's number."""

    def __init__(self, data: bytes) -> None:
        self._lines = data.splitlines(keepends=True)
        self._starts = [0, *accumulate(map(len, self._lines))]

    def caption(self, key: JsonKey) -> str | None:
        image = key.image and (key.image[0][1:], key.image[1])
        return self._line(key.trail[0]).caption(JsonKey(key.trail[1:], image))

    def splices(self, captions: Mapping[JsonKey, str]) -> list[Splice]:
        by_line = _by_first_step({key.trail: text for key, text in captions.items()})
        return [
            Splice(self._starts[number - 1], self._starts[number], self._line(number).with_captions(wanted))
            for number, wanted in by_line.items()
        ]

    def _line(self, number: Any) -> JsonFile:
        if number > len(self._lines):
            raise CapmendError("its rows have changed since it was read")
        return JsonFile(self._lines[number - 1])


def encode(value: object) -> bytes:
    """JSON on one line, even for readers that end a line at U+2028."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace")


def _by_first_step(captions: Mapping[Trail, str]) -> dict[Any, dict[Trail, str]]:
    grouped: dict[Any, dict[Trail, str]] = defaultdict(dict)
    for trail, text in captions.items():
        grouped[trail[0]][trail[1:]] = text
    return grouped
