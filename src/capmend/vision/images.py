"""Any image, as the upright RGB picture that a viewer would show."""

import io
import warnings
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from capmend.errors import CapmendError

MAX_PIXELS = 250_000_000  # held in memory; the largest phone sensors give 200 million
MAX_JPEG_PIXELS = 2 * MAX_PIXELS  # before a JPEG is decoded at reduced size; pixel shift gives 400 million

# Pillow's own guard is global. It refuses at twice this number, and by default below a phone's photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # remarks on damaged EXIF

# Named one by one, because Pillow hands some other formats (EPS) to an interpreter.
_DECODERS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "JPEG2000", "PPM")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode_image(data: bytes, *, at_least: int | None = None) -> Image.Image:
    """Decode an image's first frame. A JPEG may come out smaller, with both sides still `at_least`."""
    if not data:
        raise CapmendError("the file is empty")
    heic = data[4:8] == b"ftyp" and data[8:12] in _HEIC_BRANDS
    decoders = (*_DECODERS, "HEIF") if heic and _register_heic() else _DECODERS
    try:
        image = Image.open(io.BytesIO(data), formats=decoders)
        width, height = image.size
        if at_least:
            image.draft(None, (at_least, at_least))
        if image.width * image.height > MAX_PIXELS or width * height > MAX_JPEG_PIXELS:
            raise Image.DecompressionBombError
        return to_rgb(image)
    except Image.DecompressionBombError:
        raise CapmendError(f"the image is over the limit of {MAX_PIXELS // 10**6} million pixels") from None
    except UnidentifiedImageError:
        if heic and not _register_heic():
            raise CapmendError("HEIC images need an extra: pip install 'capmend[heic]'") from None
        raise CapmendError("not an image in a format that capmend reads") from None
    except Exception as error:  # decoders raise all kinds on damaged files
        raise CapmendError(f"the image is damaged: {' '.join(str(error).split())}") from error


def to_rgb(image: Image.Image) -> Image.Image:
    """An upright 8-bit RGB copy, with anything transparent laid on white, and no metadata."""
    image.load()  # first, because Pillow turns a TIFF upright as it loads
    turn = None
    with suppress(Exception):  # a damaged EXIF block says nothing about the pixels
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))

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
    return rgb if turn is None else rgb.transpose(turn)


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
