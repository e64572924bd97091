"""The images of CommonMark, and of the HTML within it, with the bytes at which their alt texts lie."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyromark

from capmend.formats.limits import decode_text
from capmend.formats.pages import html
from capmend.formats.pages.page import TEMPLATED, Page, ShownImage
from capmend.formats.pages.templates import TEMPLATE, shortcodes, with_plain_sources
from capmend.formats.places import Splice

_EXTENSIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
    | pyromark.Options.ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
)
_SPECIAL = re.compile(r"[\\\[\]*_`<>|~${]|&(?=#?\w+;)")
_WIDTH = re.compile(rb"\\?\|\d+(?:x\d+)?$")  # Obsidian's ![alt|300](a.png)
# Slides keep an image's layout in place of its alt text. Marp's words may stand beside others.
_FILTERS = "blur|brightness|contrast|drop-shadow|grayscale|hue-rotate|invert|opacity|saturate|sepia"
_LAYOUT = re.compile(
    rf"(?:^|\s)(?:bg|(?:w|h|width|height|{_FILTERS}):\S+)(?:\s|$)"
    rf"|^(?:(?:{_FILTERS}|inline|fit|fill|left|right|original|filtered|\d+%|\d+x\d+)(?:\s+|$))+$"
)
_VERBATIM = {"Code", "CodeBlock", "MetadataBlock"}
_OPENING = len("![")


class MarkdownPage(Page):
    def __init__(self, data: bytes) -> None:
        data = with_plain_sources(data)
        shift = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
        events: Iterator[tuple[Any, int, int]] = (
            (event, span["start"] + shift, span["end"] + shift)
            for event, span in pyromark.events_with_range(decode_text(data), options=_EXTENSIONS)
        )
        only_html = bytearray(b" " * len(data))  # so that code is passed over, and comments span their lines
        prose = bytearray(data)
        images, quotes = [], 0
        for event, start, end in events:
            if link := _image_link(event):
                images.append(_image(data, link, start, events))
            elif isinstance(event, dict) and event.keys() & {"Html", "InlineHtml"}:
                marks = rb"(?<=\n)(?:[ \t]*>){0,%d}" % (quotes * ("InlineHtml" in event))
                only_html[start:end] = re.sub(marks, lambda match: b" " * len(match[0]), data[start:end])
            elif isinstance(event, dict) and _VERBATIM & {*event, *_names(event.get("Start"))}:
                prose[start:end] = b" " * (end - start)
            elif isinstance(event, dict):  # a tag that runs over lines of a block quote has its marks within
                quotes += ("BlockQuote" in _names(event.get("Start"))) - (
                    "BlockQuote" in _names(event.get("End"))
                )
        super().__init__([*images, *html.images_in(bytes(only_html), "utf-8"), *shortcodes(data, prose)])


def _names(tag: Any) -> list[str]:
    return list(tag) if isinstance(tag, dict) else []


def _image_link(event: Any) -> dict[str, Any] | None:
    tag = event.get("Start") if isinstance(event, dict) else None
    return tag.get("Image") if isinstance(tag, dict) else None


def _image(
    data: bytes, link: dict[str, Any], start: int, events: Iterator[tuple[Any, int, int]]
) -> ShownImage:
    """Takes the events of the image's description, up to the image's end."""
    text, first = "", start + _OPENING
    last = first
    for event, inner_start, inner_end in events:
        if event == {"End": "Image"} and inner_start == start:
            break
        last = max(last, inner_end)
        if isinstance(event, dict):
            text += event.get("Text") or event.get("Code") or event.get("InlineHtml") or ""
        else:
            text += " "  # a line break
    last = data.index(b"]", last)
    left_alone = "with a slide's layout for alt text" if _LAYOUT.search(text) else None
    if TEMPLATE.search(data[first:last].decode()):
        left_alone = TEMPLATED
    if link["link_type"] == "Inline" and (width := _WIDTH.search(data, first, last)):
        last, text = width.start(), text.rpartition("|")[0]
    with_alt = partial(_with_alt, data, link["link_type"], first, last)
    return ShownImage(start, link["dest_url"], " ".join(text.split()) or None, with_alt, left_alone)


def _with_alt(data: bytes, link_type: str, first: int, last: int, text: str) -> list[Splice]:
    splices = [Splice(first, last, _SPECIAL.sub(_escaped, text).encode())]
    label = data[first:last]  # in `![cat]` and `![cat][]`, the alt text is also what finds the image
    if link_type == "Shortcut":
        splices.append(Splice(last + 1, last + 1, b"[%s]" % label))
    elif link_type == "Collapsed":
        splices.append(Splice(last + 2, last + 2, label))
    return splices


def _escaped(match: re.Match[str]) -> str:
    """Not every renderer takes a backslash before each of these, and template engines take none."""
    return f"\\{match[0]}" if match[0] in "\\[]*_`" else f"&#{ord(match[0])};"
