"""How site generators name images: Liquid's expressions for a path, and Hugo's shortcodes."""

import re
from collections.abc import Iterator
from functools import partial

from capmend.formats.pages.page import DECORATIVE, ShownImage
from capmend.formats.places import Splice

TEMPLATE = re.compile(r"\{[{%#]|<[?%]|\$\{")
_EXPRESSION = rb"\{[{%][^{}\n]*[}%]\}"
_SOURCE = re.compile(rb"""(\]\(\s*|\]:\s*|src(?:set)?=["']?)((?:[^\s"'(){}<>]{0,500}%s)+)""" % _EXPRESSION)
_TOP = rb"(?:site\.(?:baseurl|url|github\.url)|\.Site\.BaseURL)"
_TO_URL = rb"(?:relative_url|absolute_url|relURL|absURL|url|prepend:\s*%s)" % _TOP
_KNOWN = re.compile(
    rb"""\{\{-?\s*(?:%s|["']([^"']*)["'])\s*(?:\|\s*%s\s*)*-?\}\}|\{%%\s*link\s+(\S+)\s*%%\}"""
    % (_TOP, _TO_URL)
)
_ARGUMENT = re.compile(rb"""\s+([\w-]+)\s*=\s*("(?:[^"\\\n]|\\.)*+"|`[^`]*`|[^\s"`>%]++)""")
_SHORTCODE = re.compile(rb"\{\{[<%%]\s*([\w/-]+)((?:%s)++)\s*/?[>%%]\}\}" % _ARGUMENT.pattern)


def with_plain_sources(data: bytes) -> bytes:
    """The page with a path in place of `{{ '/a.jpg' | relative_url }}`. No other byte moves."""

    def plain(match: re.Match[bytes]) -> bytes:
        lead, source = match.groups()
        path = b"/" + _KNOWN.sub(rb"\1\2", source).replace(b" ", b"%20")
        if not _KNOWN.match(source) or re.search(rb"[{:]", path) or len(path) + len(b"/.") > len(source):
            return lead + re.sub(rb"""[\s"'()<>|]""", b"_", source)  # so that it is still seen, and counted
        return lead + b"/." + path.rjust(len(source) - len(b"/."), b"/")

    return _SOURCE.sub(plain, data)


def shortcodes(data: bytes, prose: bytearray) -> Iterator[ShownImage]:
    """Hugo's `figure`, and any other that has `src` and `alt`. In `prose`, code is blanked out."""
    for code in _SHORTCODE.finditer(data):
        found = {match[1].decode(): match for match in _ARGUMENT.finditer(data, *code.span(2))}
        if (
            prose[code.start()] == data[code.start()]
            and "src" in found
            and ("alt" in found or code[1] == b"figure")
        ):
            alt = " ".join(_value(found["alt"]).split()) if "alt" in found else None
            left_alone = DECORATIVE if alt == "" else None
            if not alt and "caption" in found:  # which Hugo then uses as alt text
                left_alone = "described by a figure's caption"
            yield ShownImage(code.start(), _value(found["src"]), alt, partial(_with_alt, found), left_alone)


def _value(argument: re.Match[bytes]) -> str:
    text = argument[2].decode()
    return text[1:-1].replace('\\"', '"') if text[0] == '"' else text.strip("`")


def _with_alt(found: dict[str, re.Match[bytes]], text: str) -> list[Splice]:
    """Hugo takes whatever is between backticks as it stands."""
    new = (f"`{text}`" if re.search(r'["\\]', text) else f'"{text}"').encode()
    if "alt" not in found:
        return [Splice(found["src"].end(), found["src"].end(), b" alt=" + new)]
    return [Splice(*found["alt"].span(2), new) if text else Splice(*found["alt"].span(), b"")]
