"""Any image, as the upright RGB picture that a viewer would show."""

import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from capmend.errors import CapmendError
from capmend.formats.metadata import jpeg, png
from capmend.vision.image_extras import open_extra

MAX_PIXELS = 250_000_000  # held in memory; the largest phone sensors give 200 million
MAX_JPEG_PIXELS = 2 * MAX_PIXELS  # before a JPEG is decoded at reduced size; pixel shift gives 400 million
FLAW = "capmend-flaw"  # the key, in a decoded image's `info`, of what was wrong with its file
MIN_SHOWN = 1 / 3  # of the rows of a file that was cut short; captions can't be judged by less

# Pillow's own guard is global. It refuses at twice this number, and by default below a phone's photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # remarks on damaged EXIF

# Named one by one, because Pillow hands some other formats (EPS) to an interpreter.
_DECODERS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "JPEG2000", "PPM")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_JPEG_END = b"\xff\xd9"
_JPEG_FILL = 128
_PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def decode_image(data: bytes, *, at_least: int | None = None) -> Image.Image:
    """Decode an image's first frame. A JPEG may come out smaller, with both sides still `at_least`."""
    if not data:
        raise CapmendError("the file is empty")
    heic = data[4:8] == b"ftyp" and data[8:12] in _HEIC_BRANDS
    decoders = (*_DECODERS, "HEIF") if heic and _register_heic() else _DECODERS
    open_plain = partial(_open, decoders=decoders, at_least=at_least)
    try:
        try:
            return to_rgb(open_extra(data, open_plain, _check_size) or open_plain(data))
        except (OSError, SyntaxError, ValueError):
            if not data.startswith((jpeg.SIGNATURE, png.SIGNATURE, b"GIF8")):
                raise
            return _as_viewers_show(data, open_plain)
    except CapmendError:
        raise
    except Image.DecompressionBombError:
        raise CapmendError(f"the image is over the limit of {MAX_PIXELS // 10**6} million pixels") from None
    except UnidentifiedImageError:
        if heic and not _register_heic():
            raise CapmendError("HEIC images need an extra: pip install 'capmend[heic]'") from None
        raise CapmendError("not an image in a format that capmend reads") from None
    except Exception as error:  # decoders raise all kinds on damaged files
        raise CapmendError(f"the image is damaged: {' '.join(str(error).split())}") from error


def _open(data: bytes, decoders: tuple[str, ...], at_least: int | None) -> Image.Image:
    image = Image.open(io.BytesIO(data), formats=decoders)
    if image.width * image.height > MAX_JPEG_PIXELS:
        raise Image.DecompressionBombError
    if at_least:
        image.draft(None, (at_least, at_least))
    _check_size(*image.size)
    return image


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError


def _as_viewers_show(data: bytes, open_plain: Callable[[bytes], Image.Image]) -> Image.Image:
    """Past damaged metadata, and as far as the pixels go. Pillow's own switch for this is global."""
    if data.startswith(png.SIGNATURE):
        data = png.SIGNATURE + b"".join(
            data[start:end] for kind, start, end in png.chunks(data) if kind in _PNG_PICTURE
        )
    is_jpeg = data.startswith(jpeg.SIGNATURE)
    image = open_plain(data + _JPEG_END if is_jpeg else data)
    fill = _JPEG_FILL if is_jpeg else None  # the value that a decoder leaves where the data has run out
    try:
        image.load()
    except OSError:
        image.tile = []  # type: ignore[attr-defined]  # keep the rows that were decoded
        fill = 0
    is_blank = (np.asarray(image).reshape(image.height, -1) == fill).all(axis=1)
    shown = 1 - np.logical_and.accumulate(is_blank[::-1]).mean()
    if shown < MIN_SHOWN:
        raise CapmendError(f"the image is damaged: only {shown:.0%} of it is there")
    rgb = to_rgb(image)
    rgb.info[FLAW] = f"the file is cut short or damaged, and shows about {shown:.0%} of its picture"
    return rgb


def to_rgb(image: Image.Image) -> Image.Image:
    """An upright 8-bit RGB copy, with anything transparent laid on white, and no metadata."""
    image.load()  # first, because Pillow turns a TIFF upright as it loads
    orientation = 1
    with suppress(Exception):  # a damaged EXIF block says nothing about the pixels
        orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))

    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    elif image.mode == "CMYK" and image.info.get("icc_profile"):
        image = _from_print_colours(image)

    if image.has_transparency_data:
        layer = image.convert("RGBA")
        rgb = Image.new("RGB", image.size, "white")
        rgb.paste(layer, mask=layer)
    else:
        rgb = image.convert("RGB")
    rgb.info = {}
    rgb.getexif()[ExifTags.Base.Orientation] = orientation  # alone, since the rest of the EXIF may be damaged
    ImageOps.exif_transpose(rgb, in_place=True)
    return rgb


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep greyscale, which Pillow would clip. Only 16-bit modes say what white is."""
    values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False)
    peak = float(values.max())
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    values *= 255 / next((white for white in ranges if peak <= white), peak)
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))


def _from_print_colours(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError):  # a damaged profile counts as none
        profile = io.BytesIO(image.info["icc_profile"])
        converted = ImageCms.profileToProfile(
            image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
        return converted or image
    return image


@cache
def _register_heic() -> bool:
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        return False
    register_heif_opener()
    return True
