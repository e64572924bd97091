"""XMP packets. Only the description and the alt text are touched; all else stays as it was."""

import re
from collections.abc import Iterator
from typing import Any
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import escape

from defusedxml import DefusedXmlException, minidom

from capmend.errors import CapmendError

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_DESCRIPTION = ("http://purl.org/dc/elements/1.1/", "dc", "description")
_ALT_TEXT = ("http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/", "Iptc4xmpCore", "AltTextAccessibility")
_Property = tuple[str, str, str]  # namespace, usual prefix, name

_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_RDF}">
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>""".encode()
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Before Python 3.13, minidom writes these bare in attributes, where the next reader turns them into spaces.
# So they pass through it as control characters, which no XML can hold.
_HIDE = str.maketrans("\t\n\r", "\1\2\3")
_SHOW = str.maketrans({"\1": "&#x9;", "\2": "&#xA;", "\3": "&#xD;", "\ufdd0": "\n"})
# ExifTool writes and reads bare line breaks in attributes, which the parser would turn into spaces.
_TAG = re.compile(rb"<\w[^<>]*>")
_VALUE = re.compile(rb"""\"[^"]*"|'[^']*'""")


def caption_of(packet: bytes) -> str:
    """The description, or failing that the alt text, in the default language."""
    document = _parse(packet)
    return _get(document, _DESCRIPTION) or _get(document, _ALT_TEXT)


def with_caption(packet: bytes, caption: str) -> bytes:
    """The packet with a new description, which is the alt text too unless that has its own wording."""
    document = _parse(_TAG.sub(_hide_line_breaks, packet) if packet.strip() else _EMPTY)
    caption = _NOT_IN_XML.sub(" ", caption)
    description = _get(document, _DESCRIPTION).replace("\ufdd0", "\n")
    if not description or _get(document, _ALT_TEXT) in ("", description):
        _set(document, _ALT_TEXT, caption)
    _set(document, _DESCRIPTION, caption)
    for element in document.getElementsByTagName("*"):
        for attribute in element.attributes.values():
            attribute.value = attribute.value.translate(_HIDE)
    text = "\n".join(node.toxml() for node in document.childNodes) + "\n"
    return text.replace("\r", "\3").translate(_SHOW).encode()


def _hide_line_breaks(tag: re.Match[bytes]) -> bytes:
    return _VALUE.sub(lambda value: value[0].replace(b"\n", "\ufdd0".encode()), tag[0])


def _parse(packet: bytes) -> Any:
    try:
        document = minidom.parseString(packet.strip(b" \t\r\n"), forbid_dtd=True)
        if not document.getElementsByTagNameNS(_RDF, "RDF"):
            raise CapmendError("not XMP: it has no rdf:RDF element")
    except DefusedXmlException:
        raise CapmendError("XMP with a DTD or XML entities is refused") from None
    except (ExpatError, RecursionError, LookupError, ValueError) as error:
        raise CapmendError(f"not valid XML: {error}") from None
    return document


def _children(element: Any, namespace: str, name: str) -> Iterator[Any]:
    return (node for node in element.childNodes if (node.namespaceURI, node.localName) == (namespace, name))


def _subjects(document: Any) -> list[Any]:
    """The descriptions of the photo itself. Deeper ones describe its parts, such as faces."""
    return list(_children(document.getElementsByTagNameNS(_RDF, "RDF")[0], _RDF, "Description"))


def _text(element: Any) -> str:
    return "".join(
        n.data for n in element.childNodes if n.nodeType in (n.TEXT_NODE, n.CDATA_SECTION_NODE)
    ).strip()


def _languages(element: Any) -> list[Any]:
    """A property's alternatives, the default first."""
    return sorted(element.getElementsByTagNameNS(_RDF, "li"), key=lambda item: not _is_default(item))


def _is_default(item: Any) -> bool:
    return item.getAttribute("xml:lang").lower() in ("x-default", "")


def _get(document: Any, field: _Property) -> str:
    namespace, _, name = field
    for subject in _subjects(document):
        for element in _children(subject, namespace, name):
            return next(filter(None, map(_text, _languages(element) or [element])), "")
        if subject.hasAttributeNS(namespace, name):
            return subject.getAttributeNS(namespace, name).strip()
    return ""


def _set(document: Any, field: _Property, value: str) -> None:
    namespace, prefix, name = field
    root = document.getElementsByTagNameNS(_RDF, "RDF")[0]
    if not _subjects(document):
        root.appendChild(_fragment(document, root, '<rdf:Description rdf:about="">\n</rdf:Description>'))
    default = f'<rdf:li xml:lang="x-default">{escape(value)}</rdf:li>'
    for subject in _subjects(document):
        if subject.hasAttributeNS(namespace, name):
            subject.removeAttributeNS(namespace, name)
        for element in list(_children(subject, namespace, name)):
            if not (items := _languages(element)):
                subject.removeChild(element)
                continue
            if _is_default(items[0]):
                old = _text(items[0])
                for item in [
                    item for item in items if _text(item) == old
                ]:  # the default mirrors one language
                    item.childNodes[:] = [document.createTextNode(value)]
            else:
                items[0].parentNode.insertBefore(_fragment(document, root, default), items[0])
            return
    tag = f"{prefix}:{name}"
    markup = f'<{tag} xmlns:{prefix}="{namespace}"><rdf:Alt>{default}</rdf:Alt></{tag}>'
    _subjects(document)[0].appendChild(_fragment(document, root, markup))
    _subjects(document)[0].appendChild(document.createTextNode("\n"))


def _fragment(document: Any, root: Any, markup: str) -> Any:
    """An element from markup with the prefix `rdf`, whatever the document calls that namespace."""
    element = minidom.parseString(f'<x xmlns:rdf="{_RDF}">{markup}</x>').documentElement.firstChild
    if root.prefix != "rdf":
        element.setAttribute("xmlns:rdf", _RDF)
    return document.importNode(element, True)
