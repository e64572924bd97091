import io
import struct
import sys
import zipfile
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from capmend.errors import CapmendError
from capmend.vision import images
from capmend.vision.images import decode_image, to_rgb

Y, X = np.mgrid[:48, :64]
PLAIN = Image.fromarray(np.dstack([X * 4, Y * 5, 250 - X * 2 - Y]).astype(np.uint8))
GREY = PLAIN.convert("L")


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def distance(image, twin):
    assert (image.mode, image.size) == ("RGB", twin.size)
    return np.abs(np.asarray(image, dtype=int) - np.asarray(twin.convert("RGB"))).mean()


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize(
    ("image", "format", "options", "twin", "tolerance"),
    [
        (GREY, "PNG", {}, GREY, 0),
        (GREY.convert("1"), "PNG", {}, GREY.convert("1"), 0),
        (GREY.convert("LA"), "PNG", {}, GREY, 0),
        (PLAIN.quantize(), "PNG", {}, PLAIN, 4),
        (PLAIN.convert("RGBA"), "PNG", {}, PLAIN, 0),
        (PLAIN.convert("CMYK"), "TIFF", {}, PLAIN, 0),
        (PLAIN.convert("CMYK"), "JPEG", {"quality": 95}, PLAIN, 2),
        (PLAIN.convert("CMYK"), "JPEG", {"quality": 95, "icc_profile": b"damaged"}, PLAIN, 2),
        (PLAIN.convert("LAB"), "TIFF", {}, PLAIN, 2),
        (PLAIN, "BMP", {}, PLAIN, 0),
        (PLAIN, "WEBP", {"lossless": True}, PLAIN, 0),
        (PLAIN, "AVIF", {"quality": 95}, PLAIN, 3),
        (PLAIN, "GIF", {"save_all": True, "append_images": [ImageOps.invert(PLAIN)]}, PLAIN, 4),
        (PLAIN, "MPO", {"save_all": True, "append_images": [ImageOps.invert(PLAIN)]}, PLAIN, 3),
    ],
)
def test_each_kind_equals_its_plain_twin(image, format, options, twin, tolerance):
    assert distance(decode_image(saved(image, format, **options)), twin) <= tolerance


@pytest.mark.parametrize(
    ("dtype", "scale", "format"),
    [
        ("<u2", 257, "PNG"),
        ("<u2", 257, "TIFF"),
        (">u2", 257, "TIFF"),
        ("i4", 257, "TIFF"),
        ("f4", 1 / 255, "TIFF"),
    ],
)
def test_deep_grey_is_scaled_not_clipped(dtype, scale, format):
    deep = Image.fromarray((np.asarray(GREY, dtype=float) * scale).astype(dtype))
    assert distance(decode_image(saved(deep, format)), GREY) == 0


def test_transparency_is_laid_on_white():
    layer = Image.new("RGBA", (2, 1))
    layer.putpixel((1, 0), (0, 0, 255, 128))
    assert np.asarray(decode_image(saved(layer, "PNG"))).tolist() == [[[255, 255, 255], [127, 127, 255]]]
    assert decode_image(saved(Image.new("P", (2, 2)), "GIF", transparency=0)).getpixel((0, 0)) == (
        255,
        255,
        255,
    )


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(format, orientation):
    tagged = Image.open(io.BytesIO(saved(PLAIN, "PNG", exif=oriented(orientation))))
    image = decode_image(saved(PLAIN, format, exif=oriented(orientation)))
    assert distance(image, ImageOps.exif_transpose(tagged)) < 4
    assert distance(to_rgb(image), image) == 0


@pytest.mark.parametrize("exif", [b"Exif\0\0garbage!", b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12\x01"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_exif_is_ignored(exif):
    assert distance(decode_image(saved(PLAIN, "JPEG", exif=exif)), PLAIN) < 3


def test_heic_with_and_without_its_extra(monkeypatch):
    file = io.BytesIO()
    pillow_heif.from_pillow(PLAIN).save(file, quality=95)
    assert distance(decode_image(file.getvalue()), PLAIN) < 3
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.setattr(images, "_register_heic", images._register_heic.__wrapped__)
    with pytest.raises(CapmendError, match=r"capmend\[heic\]"):
        decode_image(file.getvalue())


def test_a_large_jpeg_is_decoded_no_smaller_than_asked():
    assert decode_image(saved(PLAIN.resize((2000, 1000)), "JPEG"), at_least=224).size == (500, 250)


def test_a_zip_named_png_and_other_bad_files_name_their_cause():
    archive = io.BytesIO()
    zipfile.ZipFile(archive, "w").close()
    causes = {
        archive.getvalue(): "not an image",
        saved(PLAIN, "EPS"): "not an image",
        b"": "empty",
        saved(PLAIN, "JPEG")[:300]: "damaged",
    }
    for data, cause in causes.items():
        with pytest.raises(CapmendError, match=cause):
            decode_image(data)


def png_that_claims(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    data = saved(PLAIN, "PNG")
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(CapmendError, match="250 million pixels"):
        decode_image(png_that_claims(side, side))


def test_a_200_megapixel_phone_photo_is_within_the_limit(monkeypatch):
    monkeypatch.setattr(images, "to_rgb", lambda image: image)  # stop short of the pixels
    assert decode_image(png_that_claims(16_320, 12_240)).size == (16_320, 12_240)


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40, 3), dtype=np.uint8)).resize(
    (320, 320)
)


@pytest.mark.parametrize(
    ("format", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("GIF", {})]
)
@pytest.mark.parametrize("missing", [2, 5, 30, 2000])
def test_a_file_that_is_cut_short_shows_what_it_has(format, options, missing):
    data = saved(NOISE, format, **options)
    top = (0, 0, 320, 200)
    assert distance(decode_image(data[:-missing]).crop(top), decode_image(data).crop(top)) < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_how_much_is_missing_is_said_and_too_much_is_refused(format):
    data = saved(NOISE, format)
    assert images.FLAW not in decode_image(data).info
    assert 70 <= int(decode_image(data[: len(data) * 3 // 4]).info[images.FLAW].partition("%")[0][-2:]) <= 80
    with pytest.raises(CapmendError, match=r"damaged: only \d+%"):
        decode_image(data[: len(data) // 5])


def test_a_png_with_a_damaged_text_is_read():
    data = saved(PLAIN, "PNG")
    assert distance(decode_image(data[:33] + b"\0\0\0\3tEXta\0b0000" + data[33:]), PLAIN) == 0


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize("array", [np.asarray(PLAIN), np.asarray(GREY), np.asarray(PLAIN).astype("u2") * 257])
def test_jpeg_xl(array, container, monkeypatch):
    data = bytes(
        pytest.importorskip("imagecodecs").jpegxl_encode(array[:47], lossless=True, usecontainer=container)
    )
    assert distance(decode_image(data), (GREY if array.ndim == 2 else PLAIN).crop((0, 0, 64, 47))) == 0
    monkeypatch.setattr(images, "MAX_PIXELS", 64 * 47 - 1)
    with pytest.raises(CapmendError, match="over the limit"):
        decode_image(data)


def test_an_svg_shows_only_what_it_holds(tmp_path):
    pytest.importorskip("resvg_py")
    PLAIN.save(tmp_path / "other.png")
    svg = f"""<?xml version="1.0"?><!-- a logo --><svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 4 2">
    <rect width="2" height="2" fill="red"/><image x="2" width="2" height="2"
    href="{tmp_path}/other.png"/></svg>"""
    image = decode_image(svg.encode())
    assert (image.size, image.getpixel((256, 256)), image.getpixel((768, 256))) == (
        (1024, 512),
        (255, 0, 0),
        (255,) * 3,
    )


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_raw_file_is_read_by_its_preview(orientation, monkeypatch):
    pytest.importorskip("rawpy")
    preview, file = PLAIN.resize((640, 480)), io.BytesIO()
    first = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (274, "H", 1, orientation),
        (271, "s", 0, "Acme"),
        (272, "s", 0, "X"),
    ]
    with tifffile.TiffWriter(file) as dng:
        dng.write(
            np.asarray(preview),
            compression="jpeg",
            rowsperstrip=480,
            subfiletype=1,
            subifds=1,
            extratags=first,
        )
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        dng.write(np.zeros((600, 800), "u2"), photometric="cfa", extratags=pattern)
    upright = ImageOps.exif_transpose(
        Image.open(io.BytesIO(saved(preview, "PNG", exif=oriented(orientation))))
    )
    assert distance(decode_image(file.getvalue()), upright) < 3
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(CapmendError, match=r"capmend\[raw\]"):
        decode_image(file.getvalue())
