"""The `img` elements of HTML, with the bytes at which their alt texts lie."""

import codecs
import re
from functools import partial
from html import escape, unescape
from html.parser import HTMLParser

import webencodings

from capmend.errors import CapmendError
from capmend.formats.limits import not_utf8
from capmend.formats.pages.page import DECORATIVE, TEMPLATED, Page, ShownImage
from capmend.formats.pages.templates import TEMPLATE, with_plain_sources
from capmend.formats.places import Splice

_ATTRIBUTE = re.compile(r"""([^\s/>=]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")
_BOUND_ALT = re.compile(r"(?:[\w-]*:|\[(?:attr\.)?|ng-attr-)alt\]?")  # Vue, Alpine, Thymeleaf, Angular
_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s"';]+)""", re.IGNORECASE)
# HTML, "Prescan a byte stream to determine its encoding"
_TAKEN_AS = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
_NOT_BYTEWISE = ("iso-2022-jp", "replacement")  # their letters are made of the bytes of quotes and brackets
_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "srcset")  # a lazy image's src is a stand-in
_TEXT_ONLY = ("textarea", "title", "xmp")
_FOLLOWED = len("<img")


class HtmlPage(Page):
    def __init__(self, data: bytes) -> None:
        if b"\0" in data:
            raise not_utf8("it")
        encoding = "utf-8" if data.startswith(codecs.BOM_UTF8) else None
        super().__init__(images_in(with_plain_sources(data), encoding))


def images_in(data: bytes, encoding: str | None) -> list[ShownImage]:
    scanner = _Scanner(data, encoding)
    try:
        scanner.feed(scanner.text)
        scanner.close()
    except UnicodeError:
        raise not_utf8("it") from None
    except (AssertionError, LookupError) as error:  # the parser's word for a malformed section
        raise CapmendError(f"its HTML cannot be read: {error}") from None
    return scanner.images


class _Scanner(HTMLParser):
    """Sees one character for each byte, so that its positions count bytes whatever the encoding."""

    def __init__(self, data: bytes, encoding: str | None) -> None:
        super().__init__()
        self.text = data.decode("ascii", "surrogateescape")
        self.images: list[ShownImage] = []
        self._encoding = encoding and webencodings.lookup(encoding)
        self._lines = [0, *(match.end() for match in re.finditer("\n", self.text))]
        self._base = ""
        self._inside: str | None = None

    def handle_endtag(self, tag: str) -> None:
        if tag == self._inside:
            self._inside = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._inside or tag in _TEXT_ONLY:
            self._inside = self._inside or tag
        elif tag == "meta" and not self._encoding:
            self._declare({name: value or "" for name, value in attrs})
        elif tag == "base":
            self._base = self._base or dict(attrs).get("href") or ""
        elif tag == "img":
            line, column = self.getpos()
            self.images.append(self._image(self._lines[line - 1] + column, self.get_starttag_text() or ""))

    def _declare(self, meta: dict[str, str]) -> None:
        named = meta.get("http-equiv", "").lower() == "content-type" and _CHARSET.search(
            meta.get("content", "")
        )
        label = meta.get("charset") or (named[1] if named else "")
        if encoding := label.isascii() and webencodings.lookup(label):
            if encoding.name in _NOT_BYTEWISE:
                raise not_utf8("it")
            self._encoding = webencodings.lookup(_TAKEN_AS.get(encoding.name, encoding.name))

    def _codec(self, otherwise: str) -> str:
        return self._encoding.codec_info.name if self._encoding else otherwise

    def _image(self, start: int, tag: str) -> ShownImage:
        found = list(_ATTRIBUTE.finditer(self.text, start + _FOLLOWED, start + len(tag) - 1))
        attributes = {match[1].lower(): match for match in reversed(found)}  # the first of two counts

        def value(name: str) -> str:
            raw = (attributes[name][2] or "") if name in attributes else ""
            raw = raw[1:-1] if raw.startswith(("'", '"')) else raw
            return unescape(raw.encode("ascii", "surrogateescape").decode(self._codec("utf-8"))).strip()

        name = next(filter(value, _SOURCES), "src")
        source = value(name).split()[0].rstrip(",") if name == "srcset" else value(name)
        if self._base and not re.match(r"/|\w+:", source):
            source = self._base[: self._base.rfind("/") + 1] + source
        alt, left_alone = attributes.get("alt"), None
        markup = " ".join([alt[0] if alt else "", *attributes])  # JSX has alt={title} and {...props}
        is_cut_short = tag.count("{") > tag.count("}")  # at the arrow in onLoad={() => f()}
        if (
            "{" in markup
            or is_cut_short
            or TEMPLATE.search(markup)
            or any(map(_BOUND_ALT.fullmatch, attributes))
        ):
            left_alone = TEMPLATED
        elif not value("alt") and (
            alt or value("role") in ("presentation", "none") or value("aria-hidden") == "true"
        ):
            left_alone = DECORATIVE
        end = attributes[name].end() if name in attributes else start + _FOLLOWED
        text = " ".join(value("alt").split()) or None
        return ShownImage(start, source, text, partial(self._with_alt, alt, end), left_alone)

    def _with_alt(self, alt: re.Match[str] | None, after_source: int, text: str) -> list[Splice]:
        if alt and not text:  # an empty one would call the image decorative
            return [Splice(alt.start() - (self.text[alt.start() - 1] == " "), alt.end(), b"")]
        quote = "'" if alt and alt[2].startswith("'") else '"'
        text = escape(text, quote=False).replace(quote, "&quot;" if quote == '"' else "&#39;")
        text = text.replace("{", "&#123;").replace("|", "&#124;")  # for templates, and Markdown's tables
        new = f"{quote}{text}{quote}".encode(self._codec("ascii"), "xmlcharrefreplace")
        return [Splice(*alt.span(2), new) if alt else Splice(after_source, after_source, b" alt=" + new)]
