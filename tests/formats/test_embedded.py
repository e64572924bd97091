"""Captions inside image files. ExifTool writes what capmend reads, and reads what capmend writes."""

import io
import json
import random
import shutil
import subprocess
import zlib
from dataclasses import replace

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageFile, PngImagePlugin

from capmend.errors import CapmendError
from capmend.formats import Destination, ReadOptions, read_captions
from capmend.formats.metadata.captions import Embedded
from capmend.formats.places import spliced
from capmend.formats.undo import undo
from capmend.formats.writing import write_captions

pillow_heif.register_heif_opener()
PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 96, 3), dtype=np.uint8))
OLD, NEW = "A dog on a sofa.", 'Zoë’s <cat> & "a 犬" on a much longer sofa.'
KINDS = {
    "a.jpg": {},
    "progressive.jpg": {"progressive": True},
    "a.png": {},
    "lossy.webp": {},
    "lossless.webp": {"lossless": True},
    "a.tif": {},
    "a.heic": {},
    "a.avif": {},
}
EXIF, IPTC, XMP = "IFD0:ImageDescription", "IPTC:Caption-Abstract", "XMP-dc:Description"
OTHERS = ["-Artist=Anna", "-GPSLatitude=48.1", "-XMP:Rating=4", "-XMP:Subject=sofa", "-IPTC:City=Bonn"]
LAYOUT = (
    "System:",
    "File:Current",
    "Photoshop:IPTCDigest",
    "ExifTool:ExifToolVersion",
    "QuickTime:MediaData",
)


@pytest.fixture(scope="module")
def exiftool():
    """One process for all tests, as starting it takes longer than they do."""
    if not shutil.which("exiftool"):
        pytest.skip("needs ExifTool")
    command = ["exiftool", "-stay_open", "True", "-@", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:

        def call(*arguments):
            print(*arguments, "-execute", sep="\n", file=process.stdin, flush=True)
            return "".join(iter(process.stdout.readline, "{ready}\n"))

        yield call
        print("-stay_open\nFalse", file=process.stdin, flush=True)


@pytest.fixture
def tags(exiftool):
    def read(path, *options):
        (found,) = json.loads(exiftool("-j", "-a", "-G1", "-u", *options, path))
        return {name: value for name, value in found.items() if not name.startswith(LAYOUT)}

    return read


@pytest.fixture
def photo(tmp_path, exiftool):
    def make(name, *settings):
        PICTURE.save(tmp_path / name, **KINDS.get(name, {}))
        if settings:
            assert "1 image files updated" in exiftool(
                "-overwrite_original", "-m", *settings, tmp_path / name
            )
        return tmp_path / name

    return make


def caption(path):
    return read_captions(path).rows[0].caption


def embed(path, text, to="embedded", **options):
    source = read_captions(path)
    rows = [replace(row, caption=text) for row in source.rows]
    return write_captions(rows, Destination(format=to, **{"overwrite": True} | options), source=source)


def pixels(path):
    with Image.open(path) as image:
        return image.convert("RGB").tobytes()


def complaints(exiftool, path):
    return set(exiftool("-validate", "-warning", "-error", "-a", "-s3", path).splitlines()[1:])


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("order", ["II", "MM"])
def test_every_field_with_the_old_text_is_mended_and_nothing_else(photo, tags, exiftool, name, order):
    doubles = ["XPComment", "UserComment", "XMP-tiff:ImageDescription", "XMP-acdsee:Notes", "XMP-dc:Title"]
    settings = [f"-{field}={OLD}" for field in (EXIF, IPTC, XMP, *doubles)]
    path = photo(name, f"-ExifByteOrder={order}", *settings, "-IPTC:CodedCharacterSet=UTF8", *OTHERS)
    original, before, picture, flaws = path.read_bytes(), tags(path), pixels(path), complaints(exiftool, path)
    assert caption(path) == OLD

    for text in (NEW, "Cat"):
        assert embed(path, text).written == [path]
        assert tags(path) == {tag: text if value == OLD else value for tag, value in before.items()}
        assert (caption(path), pixels(path)) == (text, picture)
        assert complaints(exiftool, path) <= flaws
        assert OLD.encode() not in path.read_bytes()
    undo(path)
    undo(path.parent)
    assert path.read_bytes() == original


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("settings", [[], ["-Artist=Anna"], OTHERS])
def test_a_first_caption_goes_into_xmp(photo, tags, exiftool, name, settings):
    path = photo(name, *settings)
    original, before, picture, flaws = path.read_bytes(), tags(path), pixels(path), complaints(exiftool, path)
    assert caption(path) is None
    assert NEW in embed(path, NEW, dry_run=True).summary()
    assert path.read_bytes() == original

    embed(path, NEW, overwrite=False)
    after = tags(path)
    webp_layout = ("RIFF:WebP_Flags", "File:FileType")
    assert all(after[tag] == value for tag, value in before.items() if not tag.startswith(webp_layout))
    assert {tag: after[tag] for tag in after.keys() - before.keys() if "RIFF" not in tag} == {XMP: NEW}
    assert pixels(path) == picture
    assert complaints(exiftool, path) <= flaws
    assert embed(path, "Another.", overwrite=False).kept == [path]
    undo(path)
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    ("name", "field"),
    [(name, field) for name in KINDS for field in (EXIF, XMP)]
    + [(name, IPTC) for name in ("a.jpg", "a.png", "a.tif")]
    + [("a.png", "PNG:Description"), ("a.jpg", "IFD0:XPComment"), ("a.jpg", "ExifIFD:UserComment")]
    + [("a.jpg", "XMP-iptcCore:AltTextAccessibility")],
)
def test_each_field_alone_is_read_and_mended(photo, tags, name, field):
    path = photo(name, f"-{field}=Un café chaud")
    assert caption(path) == "Un café chaud"
    embed(path, NEW)
    assert tags(path)[field] == tags(path)[XMP] == NEW


@pytest.mark.parametrize(
    "steps",
    [
        [[f"-{EXIF}=exif text", f"-{XMP}=xmp text", f"-{IPTC}=iptc text"]],
        [[f"-{EXIF}=   ", f"-{XMP}=xmp text", f"-{IPTC}=iptc text"]],
        [[f"-{XMP}=xmp text", f"-{IPTC}=iptc text", "-IPTCDigest=new"]],
        [[f"-{XMP}=xmp text", f"-{IPTC}=xmp text", "-IPTCDigest=new"], [f"-{IPTC}=typed later"]],
    ],
)
@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_fields_that_disagree_follow_the_working_group(photo, exiftool, tags, name, steps):
    path = photo(name, *steps[0])
    for step in steps[1:]:
        exiftool("-overwrite_original", *step, path)

    def by_exiftool():
        command = ["exiftool", "-use", "MWG", "-s3", "-MWG:Description", path]  # which stays switched on
        return subprocess.check_output(command, encoding="utf-8").strip()

    dataset, before = read_captions(path), tags(path)
    old = by_exiftool()
    assert dataset.rows[0].caption == old
    assert "disagree" in dataset.notes[0] and name in dataset.notes[0]
    embed(path, "The mended caption.")
    assert caption(path) == by_exiftool() == "The mended caption."
    assert all(tags(path)[field] == before[field] for field in (XMP, IPTC) if before[field] != old)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_the_digest_goes_on_agreeing_and_a_long_caption_is_cut_only_in_iptc(photo, exiftool, tags, name):
    path = photo(name, f"-{XMP}={OLD}", f"-{IPTC}={OLD}", "-IPTCDigest=new")
    for text in ("An odd length", "Élan vital. " * 200 + "End.", NEW):
        embed(path, text)
        current, stored = exiftool("-s3", "-CurrentIPTCDigest", "-IPTCDigest", path).split()
        assert (current, caption(path), read_captions(path).notes) == (stored, text, [])
        assert tags(path)[IPTC] == text.encode()[:2000].decode(errors="ignore")


def test_iptc_in_latin_stays_in_latin_or_is_refused(photo, tags):
    path = photo("a.jpg", f"-{IPTC}={OLD}", "-IPTC:City=Köln")
    embed(path, "Un café")
    assert (tags(path)[IPTC], tags(path)["IPTC:City"]) == ("Un café", "Köln")
    before = path.read_bytes()
    assert "character set" in embed(path, "犬").problems[0]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "settings",
    [
        [f"-{EXIF}={text}"]
        for text in (
            "OLYMPUS DIGITAL CAMERA      ",
            "SONY DSC",
            "hdr",
            "default",
            r"DCIM\100MEDIA\DJI_0001.JPG",
        )
    ]
    + [[f"-{EXIF}=Acme X1", "-Make=ACME", "-Model=X1"], [f"-{XMP}=<KENOX S630 / Samsung S630>"]],
)
def test_filler_is_no_caption_and_gives_way(photo, tags, settings):
    path = photo("a.jpg", *settings)
    assert caption(path) is None
    embed(path, NEW, overwrite=False)
    assert tags(path)[settings[0][1:].partition("=")[0]] == NEW


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {}, {"bigtiff": True}])
def test_a_stack_keeps_its_shape(tmp_path, options):
    path, stack = tmp_path / "a.tif", np.arange(2 * 5 * 8 * 8, dtype=np.uint16).reshape(2, 5, 8, 8)
    tifffile.imwrite(path, stack, **options)
    notes = tifffile.tiffcomment(path)
    assert caption(path) is None
    assert embed(path, NEW).written == [path]
    assert (caption(path), tifffile.tiffcomment(path)) == (NEW, notes)
    assert np.array_equal(tifffile.imread(path), stack)


@pytest.mark.parametrize("field", [EXIF, XMP])
@pytest.mark.parametrize(
    ("text", "is_caption"),
    [
        ("mode=night;frames=12;iso=3200", False),
        ("scene=auto hdr=1", False),
        ("filter: 0; fileterIntensity: 0.0; filterMask: 0; module: photo;", False),
        ("Aperio Image Library v11.2.1 46000x32914 JPEG/RGB Q=30|AppMag = 20", False),
        ("Maker:L,Date:2017-9-1,Ver:6,Lens:Kan03", False),
        ("E=mc2 on a blackboard, in chalk.", True),
        ("Growth by week, n=12, p=0.03", True),
        ("Lisbon: 3 trams, a hill and the river.", True),
        ("<p>A dog.</p>", True),
    ],
)
def test_a_program_s_notes_are_no_caption_and_stay(photo, tags, field, text, is_caption):
    path = photo("a.jpg", f"-{field}={text}")
    assert caption(path) == (text if is_caption else None)
    embed(path, NEW)
    assert (caption(path), tags(path)[field]) == (NEW, NEW if is_caption else text)


@pytest.mark.parametrize("suffix", ["jpg", "webp"])
def test_a_signed_jpeg_or_webp_stays(tmp_path, suffix):
    Image.new("RGB", (8, 8)).save(path := tmp_path / f"a.{suffix}")
    data, manifest = path.read_bytes(), b"\0\0\0\x10jumbc2pa...."
    if suffix == "jpg":
        signed = data[:2] + b"\xff\xeb\0\x12" + manifest + data[2:]
    else:
        signed = b"RIFF" + (len(data) + 16).to_bytes(4, "little") + data[8:] + b"C2PA\x10\0\0\0" + manifest
    path.write_bytes(signed)
    assert "Content Credentials" in embed(path, NEW).problems[0]
    assert path.read_bytes() == signed


@pytest.mark.parametrize("pages_before", [0, 2])
def test_a_signed_tiff_stays(tmp_path, pages_before):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        for extra in [[]] * pages_before + [[(52545, 7, 16, b"\0\0\0\x10jumbc2pa....", False)]]:
            file.write(np.asarray(PICTURE), metadata=None, extratags=extra)
    signed = path.read_bytes()
    assert "Content Credentials" in embed(path, NEW).problems[0]
    assert path.read_bytes() == signed


@pytest.mark.parametrize("city", ["Bonn", "Омск"])
@pytest.mark.parametrize("exif", [[], [f"-{EXIF}=Собака на диване"]])
def test_a_caption_in_an_old_code_page_is_mended_with_its_twin(photo, tags, city, exif):
    cyrillic = ["-charset", "iptc=Cyrillic"]
    old = [f"-{field}=Собака на диване" for field in (IPTC, XMP)]
    path = photo("a.jpg", *cyrillic, "-charset", "exif=Cyrillic", *old, *exif, f"-IPTC:City={city}")
    assert "Собака".encode("cp1251") in path.read_bytes()
    assert (caption(path), read_captions(path).notes) == ("Собака на диване", [])
    embed(path, "Кошка")
    found = tags(path, *cyrillic)
    assert (found[IPTC], found[XMP], found["IPTC:City"], caption(path)) == ("Кошка", "Кошка", city, "Кошка")


@pytest.mark.parametrize(
    "comment", ["a cat\\, Steps: 20, Sampler: Euler", "Screenshot", '{"a": "b c"}', "ALCSIIF5"]
)
def test_a_program_s_comment_is_no_caption_and_stays(photo, tags, comment):
    path = photo("a.jpg", f"-UserComment={comment}")
    assert caption(path) is None
    embed(path, NEW)
    assert tags(path)["ExifIFD:UserComment"] == comment


def test_further_pictures_and_trailers_are_still_found(tmp_path):
    path = tmp_path / "stereo.jpg"
    PICTURE.save(path, "MPO", save_all=True, append_images=[PICTURE.rotate(180)])
    with Image.open(path) as image:
        image.seek(1)
        second = image.tobytes()
    path.write_bytes(path.read_bytes() + b"a motion photo's video")
    for text in (OLD, NEW):
        embed(path, text)
    with Image.open(path) as image:
        first, following = image.mpinfo[0xB002]
        image.seek(1)
        assert image.tobytes() == second
    assert path.read_bytes()[first["Size"] :].startswith(b"\xff\xd8")
    assert path.read_bytes()[first["Size"] + following["Size"] :] == b"a motion photo's video"


def test_every_page_of_a_big_tiff_and_every_image_of_a_heic_survive(tmp_path, tags):
    pages = np.stack([PICTURE, PICTURE.rotate(180)])
    tifffile.imwrite(tmp_path / "big.tif", pages, bigtiff=True, byteorder=">", description=OLD, metadata=None)
    PICTURE.save(tmp_path / "two.heic", save_all=True, append_images=[PICTURE.rotate(180)], thumbnails=[32])
    before = [bytes(image.data) for image in pillow_heif.open_heif(tmp_path / "two.heic")]
    assert len(embed(tmp_path, NEW).written) == 2
    assert tags(tmp_path / "big.tif")[EXIF] == tags(tmp_path / "two.heic")[XMP] == NEW
    assert (tifffile.imread(tmp_path / "big.tif") == pages).all()
    after = pillow_heif.open_heif(tmp_path / "two.heic")
    assert [bytes(image.data) for image in after] == before and NEW[:3].encode() in after.info["xmp"]


def test_imagemagick_s_profile_in_a_png(tmp_path, tags):
    exif, info = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x010E] = OLD
    info.add_text(
        "Raw profile type exif", f"\nexif\n{len(exif.tobytes()):8}\n{exif.tobytes().hex()}\n", zip=True
    )
    PICTURE.save(tmp_path / "a.png", pnginfo=info)
    assert caption(tmp_path / "a.png") == OLD
    embed(tmp_path / "a.png", NEW)
    assert tags(tmp_path / "a.png")[EXIF] == NEW


def test_what_cannot_be_changed_safely_is_left_and_named(tmp_path, photo):
    PICTURE.save(tmp_path / "exif.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff")
    PICTURE.save(tmp_path / "xmp.jpg", xmp=b"<x:xmpmeta>")
    PICTURE.save(
        tmp_path / "full.jpg", xmp=b"<RDF xmlns='http://www.w3.org/1999/02/22-rdf-syntax-ns#'/>".ljust(65400)
    )
    PICTURE.save(tmp_path / "raw.nef", "TIFF")
    PICTURE.save(tmp_path / "a.gif")
    plain = photo("a.png").read_bytes()
    (tmp_path / "signed.png").write_bytes(
        plain[:33] + b"\0\0\0\0caBX" + zlib.crc32(b"caBX").to_bytes(4) + plain[33:]
    )
    (tmp_path / "link.jpg").symlink_to(photo("real.jpg").rename(tmp_path / ".hidden.jpg"))
    (tmp_path / "a.png").unlink()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    causes = {"a.gif": "JPEG, PNG", "exif.jpg": "damaged", "full.jpg": "64 KB", "link.jpg": "link"}
    causes |= {"raw.nef": "raw file", "signed.png": "Content Credentials", "xmp.jpg": "not valid XML"}
    for problem, (name, cause) in zip(embed(tmp_path, NEW).problems, causes.items(), strict=True):
        assert f"{name}: left as it is" in problem and cause in problem
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_undo_keeps_no_copy_of_a_photo_and_leaves_one_that_changed_since(tmp_path, photo, exiftool, records):
    path = photo("a.png", f"-{XMP}={OLD}")
    embed(path, NEW)
    (record,) = records.iterdir()
    assert record.stat().st_size < path.stat().st_size / 4
    exiftool("-overwrite_original", "-XMP:Rating=5", path)
    rated = path.read_bytes()
    (problem,) = undo(tmp_path).problems
    (aside,) = records.iterdir()
    assert (path.read_bytes(), aside.read_text(), str(aside) in problem) == (rated, OLD + "\n", True)


def test_a_sidecar_comes_before_the_image_and_the_source_is_every_file_that_agrees(photo, tags):
    path = photo("a.jpg", f"-{XMP}={OLD}")
    embed(path, OLD, "xmp")
    embed(path, NEW, "source")
    assert tags(path)[XMP] == tags(path.with_name("a.jpg.xmp"))[XMP] == NEW
    assert "--to source" in embed(path, "Only beside it.", "xmp").summary()
    dataset = read_captions(path)
    assert (dataset.rows[0].caption, "disagree" in dataset.notes[0]) == ("Only beside it.", True)
    assert read_captions(path, ReadOptions(format="embedded")).rows[0].caption == NEW


def test_listing_reads_little_and_decodes_nothing(tmp_path, monkeypatch):
    class Counted(bytes):
        read = 0

        def __getitem__(self, span):
            Counted.read += len(part := super().__getitem__(span))
            return part

    exif = Image.Exif()
    exif[0x010E] = OLD
    for format in ("JPEG", "PNG", "WEBP", "TIFF", "HEIF"):
        PICTURE.resize((400, 400)).save(file := io.BytesIO(), format, exif=exif.tobytes())
        with monkeypatch.context() as patch:
            patch.delattr(ImageFile.ImageFile, "load")
            Counted.read = 0
            assert Embedded(Counted(file.getvalue())).caption() == OLD
        assert Counted.read < 2000 < file.tell()


@pytest.mark.parametrize("name", KINDS)
def test_damage_anywhere_is_read_past_or_refused(photo, name):
    whole, chance = (
        photo(name, f"-{EXIF}={OLD}", f"-{IPTC}={OLD}", "-UserComment=x", *OTHERS).read_bytes(),
        random.Random(0),
    )
    outcomes = set()
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(3):
            data[chance.choice((1, 1, -1)) * chance.randrange(900)] = chance.choice(
                (0, 1, 255, chance.randrange(256))
            )
        data = bytes(data[: chance.choice((None, None, chance.randrange(1500)))])
        holder = Embedded(data)
        holder.caption()
        try:
            outcomes.add(len(spliced(data, holder.splices({None: NEW}))) > 0)
        except (CapmendError, ValueError):
            outcomes.add(False)
    assert outcomes == {True, False}
