from xml.etree import ElementTree

import pytest

from capmend.errors import CapmendError
from capmend.formats.metadata.captions import XmpSidecar
from capmend.formats.places import spliced

DC = "http://purl.org/dc/elements/1.1/"
IPTC = "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/"


def caption_of(data):
    return XmpSidecar(data).caption()


def with_caption(data, caption):
    return spliced(data, XmpSidecar(data).splices({None: caption}))


def packet(inside="", attributes=""):
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<r:Description xmlns:d="{DC}" xmlns:i="{IPTC}" {attributes}>{inside}</r:Description>'
        "</r:RDF></x:xmpmeta>"
    ).encode()


def alternatives(tag, **texts):
    items = "".join(f'<r:li xml:lang="{key.replace("_", "-")}">{text}</r:li>' for key, text in texts.items())
    return f"<{tag}><r:Alt>{items}</r:Alt></{tag}>"


def texts(data, tag):
    return [item.text for item in ElementTree.fromstring(data).find(f".//{tag}")[0]]


@pytest.mark.parametrize(
    "data",
    [
        packet(alternatives("d:description", fr="vieux", x_default="old")),
        packet(alternatives("d:description", en="old")),
        packet(alternatives("i:AltTextAccessibility", x_default="old")),
        packet("<d:description>old</d:description>"),
        packet(attributes='d:description="old"'),
        packet(attributes='d:description="old"').decode().encode("utf-16"),
        packet(attributes='d:description="old"').decode().encode("utf-16-be"),
    ],
)
def test_every_way_to_store_a_caption_is_read_and_replaced(data):
    assert caption_of(data) == "old"
    new = with_caption(data, "new")
    assert caption_of(new) == "new"
    assert texts(new, f"{{{IPTC}}}AltTextAccessibility") == ["new"]


def test_other_languages_own_alt_text_and_line_breaks_in_attributes_survive():
    inside = alternatives("d:description", x_default="old", en="old", fr="vieux")
    inside += alternatives("i:AltTextAccessibility", x_default="my own words")
    new = with_caption(packet(inside, 'd:source="a&#xA;b"'), "new")
    assert texts(new, f"{{{DC}}}description") == ["new", "new", "vieux"]
    assert texts(new, f"{{{IPTC}}}AltTextAccessibility") == ["my own words"]
    assert ElementTree.fromstring(new)[0][0].get(f"{{{DC}}}source") == "a\nb"


def test_the_description_of_a_face_is_not_the_caption():
    name = alternatives("d:description", x_default="Anna")
    region = f"<d:relation><r:Description>{name}</r:Description></d:relation>"
    assert caption_of(packet(region)) is None
    assert b"Anna" in with_caption(packet(region), "new")


def test_entities_are_refused(tmp_path):
    (tmp_path / "private").write_text("private")
    for definition in ('"x"', f'SYSTEM "{(tmp_path / "private").as_uri()}"'):
        data = f"<!DOCTYPE x [<!ENTITY e {definition}>]>".encode() + packet(
            "<d:description>&e;</d:description>"
        )
        with pytest.raises(CapmendError, match="entities"):
            caption_of(data)


def test_only_the_text_changes_whatever_follows_the_packet():
    inside = alternatives("d:description", x_default="old") + alternatives(
        "i:AltTextAccessibility", x_default="x"
    )
    data = b"\n" + packet(inside, "d:source='a\nb'") + b"\r\n<?xpacket end='w'>\0junk"
    assert with_caption(data, "new") == data.replace(b"old", b"new")
