"""Files with one caption a line, changed in place."""

import codecs
from collections.abc import Mapping

from capmend.errors import CapmendError
from capmend.formats.limits import decode_text
from capmend.formats.places import Splice, one_line

Key = tuple[int, str]  # the line's number among those with text, from 0, and what comes before its caption


class Lines:
    def __init__(self, data: bytes) -> None:
        self._lines = []
        position = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
        for line in data[position:].splitlines(keepends=True):
            text = decode_text(line)
            if text.strip():
                self._lines.append((position + len(text[: -len(text.lstrip())].encode()), text.strip()))
            position += len(line)

    def caption(self, key: Key) -> str | None:
        number, prefix = key
        if number >= len(self._lines) or not self._lines[number][1].startswith(prefix):
            raise CapmendError("its lines have changed since it was read")
        return self._lines[number][1].removeprefix(prefix)

    def splices(self, captions: Mapping[Key, str]) -> list[Splice]:
        splices = []
        for (number, prefix), caption in captions.items():
            start, text = self._lines[number]
            splices.append(Splice(start, start + len(text.encode()), (prefix + one_line(caption)).encode()))
        return splices
