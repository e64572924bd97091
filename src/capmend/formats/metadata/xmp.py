"""XMP packets. Only the text of a field is replaced; every other byte stays as it was."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NoReturn
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from capmend.errors import CapmendError
from capmend.formats.metadata.parts import Field, NewValues, Part
from capmend.formats.places import Splice, spliced

DESCRIPTION = "XMP-dc:Description"
ALT_TEXT = "XMP-iptcCore:AltTextAccessibility"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_SUBJECT = f"{_RDF} Description"
_DC = "http://purl.org/dc/elements/1.1/"
_IPTC = "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/"
_LANGUAGE = "http://www.w3.org/XML/1998/namespace lang xml"
_PROPERTIES = {  # by namespace and name, as expat joins them
    f"{_DC} description": DESCRIPTION,
    f"{_DC} title": "XMP-dc:Title",
    f"{_IPTC} AltTextAccessibility": ALT_TEXT,
    f"{_IPTC} ExtDescrAccessibility": "XMP-iptcCore:ExtDescrAccessibility",
    "http://ns.adobe.com/tiff/1.0/ ImageDescription": "XMP-tiff:ImageDescription",
    "http://ns.adobe.com/exif/1.0/ UserComment": "XMP-exif:UserComment",
    "http://ns.adobe.com/photoshop/1.0/ Headline": "XMP-photoshop:Headline",
    "http://ns.adobe.com/xap/1.0/ Description": "XMP-xmp:Description",
    "http://ns.acdsee.com/iptc/1.0/ notes": "XMP-acdsee:Notes",
    "http://ns.acdsee.com/iptc/1.0/ caption": "XMP-acdsee:Caption",
}
_CAN_BE_MADE = {
    DESCRIPTION: ("dc", _DC, "description"),
    ALT_TEXT: ("Iptc4xmpCore", _IPTC, "AltTextAccessibility"),
}
_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_RDF}">
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>""".encode()
_START_TAG = re.compile(rb"""<([^\s/>]+)(?:[^"'>]|"[^"]*"|'[^']*')*>""")
_ATTRIBUTE = re.compile(rb"""([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
# By a packet's first two bytes.
_UTF16 = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"<\0": "utf-16-le", b"\0<": "utf-16-be"}
_TRAILER = b"<?xpacket end"  # which some writers misspell the rest of, or follow with stray bytes
_PADDING = b"\0 \t\r\n"


@dataclass(slots=True)
class _Element:
    name: str  # namespace and local name
    attributes: dict[str, str]
    start: int
    end: int = 0  # of its content
    text: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)

    def named(self, name: str) -> list["_Element"]:
        return [child for child in self.children if child.name == name]


class Xmp:
    def __init__(self, data: bytes) -> None:
        self._original = data
        if encoding := _UTF16.get(data[:2]):
            data = re.sub(r"^<\?xml .*?\?>", "", data.decode(encoding)).encode()
        self._data = data if data.strip(_PADDING) else _EMPTY
        self._encoding = "utf-8"

    def parts(self) -> Iterator[Part]:
        self._root = self._parse()
        # The descriptions of the photo itself. Deeper ones describe its parts, such as faces.
        self._subjects = self._root.named(_SUBJECT)
        fields = [one for subject in self._subjects for one in _fields(subject)]
        yield from fields
        yield from (Field(name, "") for name in _CAN_BE_MADE if all(one.name != name for one in fields))

    def rewrite(self, values: NewValues) -> list[Splice]:
        splices, made = [], ""
        for part, text in values.items():
            assert isinstance(part, Field)
            if part.at is None:
                prefix, namespace, name = _CAN_BE_MADE[part.name]
                made += (
                    f'<{prefix}:{name} xmlns:{prefix}="{namespace}">{_alternative(text)}</{prefix}:{name}>\n'
                )
            elif isinstance(part.at, tuple):
                splices.append(self._attribute(part.at[0], part.at[1], text))
            else:
                is_bare = part.at.name in _PROPERTIES and part.name in _CAN_BE_MADE and not part.text
                splices.append(self._content(part.at, _alternative(text) if is_bare else _escaped(text)))
        if made:
            about = self._subjects[0].attributes if self._subjects else {}
            subject = next((value for name, value in about.items() if name.startswith(f"{_RDF} about")), "")
            opening = f'<rdf:Description xmlns:rdf="{_RDF}" rdf:about={quoteattr(subject)}>'
            splices.append(self._content(self._root, f"{opening}\n{made}</rdf:Description>\n", append=True))
        if self._data is self._original:
            return splices
        return [Splice(0, len(self._original), spliced(self._data, splices))]

    def _tag(self, element: _Element) -> re.Match[bytes]:
        if not (tag := _START_TAG.match(self._data, element.start)):
            raise CapmendError("its XMP is not in UTF-8")
        return tag

    def _content(self, element: _Element, markup: str, *, append: bool = False) -> Splice:
        tag, new = self._tag(element), markup.encode(self._encoding, "xmlcharrefreplace")
        if tag[0].endswith(b"/>"):
            return Splice(tag.end() - 2, tag.end(), b">%s</%s>" % (new, tag[1]))
        return Splice(element.end if append else tag.end(), element.end, new)

    def _attribute(self, element: _Element, name: str, text: str) -> Splice:
        _, local, prefix = name.split(" ")
        found = _ATTRIBUTE.finditer(self._data, *self._tag(element).span())
        value = next(one for one in found if one[1].decode(self._encoding) == f"{prefix}:{local}")
        return Splice(*value.span(2), quoteattr(text).encode(self._encoding, "xmlcharrefreplace"))

    def _parse(self) -> _Element:
        parser = expat.ParserCreate(namespace_separator=" ", intern=None)
        parser.namespace_prefixes = parser.buffer_text = True
        packet = self._data.lstrip(_PADDING)
        offset = len(self._data) - len(packet)
        stack, roots = [_Element("", {}, 0)], []
        passed_over = 0  # the depth within a property of no interest, which is most of an edited photo's XMP

        def start(name: str, attributes: dict[str, str]) -> None:
            nonlocal passed_over
            name = _without_prefix(name)
            if passed_over or (stack[-1].name == _SUBJECT and name not in _PROPERTIES):
                passed_over += 1
                return
            element = _Element(name, attributes, parser.CurrentByteIndex + offset)
            stack[-1].children.append(element)
            stack.append(element)
            parser.CharacterDataHandler = None if name == _SUBJECT else element.text.append
            if name == f"{_RDF} RDF":
                roots.append(element)

        def end(name: str) -> None:
            nonlocal passed_over
            if passed_over:
                passed_over -= 1
            else:
                stack.pop().end = parser.CurrentByteIndex + offset
                parser.CharacterDataHandler = None

        def declared(version: str, encoding: str | None, standalone: int) -> None:
            self._encoding = encoding or self._encoding

        def refuse(*declaration: object) -> NoReturn:
            raise CapmendError("XMP with a DTD or XML entities is refused")

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.XmlDeclHandler, parser.StartDoctypeDeclHandler = declared, refuse
        try:
            parser.Parse(packet.partition(_TRAILER)[0].rstrip(_PADDING), True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise CapmendError(f"its XMP is not valid XML: {error}") from None
        finally:  # the handlers refer to the parser, and listing runs without the collector of cycles
            parser.StartElementHandler = parser.EndElementHandler = None
        if not roots:
            raise CapmendError("its XMP has no rdf:RDF element")
        return roots[0]


def _fields(subject: _Element) -> Iterator[Field]:
    for attribute, text in subject.attributes.items():
        if name := _PROPERTIES.get(_without_prefix(attribute)):
            yield Field(name, text.strip(), (subject, attribute))
    for element in subject.children:
        if not (name := _PROPERTIES.get(element.name)):
            continue
        items = [item for array in element.children for item in array.named(f"{_RDF} li")]
        items = items or element.named(f"{_RDF} value") or [element]
        items.sort(key=lambda item: (not _text(item), item.attributes.get(_LANGUAGE, "") != "x-default"))
        yield Field(name, _text(items[0]), items[0])
        yield from (Field(f"{name}-translated", _text(item), item) for item in items[1:])


@lru_cache(maxsize=4096)  # a library's photos use the same few hundred names
def _without_prefix(name: str) -> str:
    return name.rpartition(" ")[0] if name.count(" ") > 1 else name


def _text(element: _Element) -> str:
    return "".join(element.text).strip()


def _escaped(text: str) -> str:
    return escape(text, {"\r": "&#xD;"})


def _alternative(text: str) -> str:
    return f'<rdf:Alt xmlns:rdf="{_RDF}"><rdf:li xml:lang="x-default">{_escaped(text)}</rdf:li></rdf:Alt>'
