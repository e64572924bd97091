"""The formats that Pillow does not read, each of which needs an extra: raw, JPEG XL and SVG."""

import io
import re
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import tostring

from defusedxml import ElementTree
from PIL import Image

from capmend.errors import import_extra
from capmend.formats.metadata.captions import is_raw
from capmend.formats.metadata.heif import boxes

SVG_SIDE = 1024  # pixels on the longer side, which is more than any encoder takes
_SMALLEST_PREVIEW = 320  # pixels on the longer side; below it, a raw file has only EXIF's thumbnail
_RAW_TURNS = {
    3: Image.Transpose.ROTATE_180,
    5: Image.Transpose.ROTATE_90,
    6: Image.Transpose.ROTATE_270,
}  # LibRaw's
_JXL_STREAM, _JXL_BOXES = b"\xff\x0a", b"\0\0\0\x0cJXL "
_JXL_RATIOS = (None, 1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)  # ISO/IEC 18181-1, SizeHeader
_SVG = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:svg|[?!].*?<svg)[\s>:]", re.DOTALL)
_SVG_START = 2**16  # bytes within which the root element must come

Open = Callable[[bytes], Image.Image]
CheckSize = Callable[[int, int], None]


def open_extra(data: bytes, open_plain: Open, check_size: CheckSize) -> Image.Image | None:
    """The picture, or None if it is in none of these formats."""
    if data.startswith((_JXL_STREAM, _JXL_BOXES)):
        codecs = import_extra("imagecodecs", "JPEG XL images", "jxl")
        check_size(*_jxl_size(data))
        return _from_array(codecs.jpegxl_decode(data, index=0))
    if _SVG.match(data, 0, _SVG_START):
        return open_plain(_rendered(data))
    return _raw(data, open_plain, check_size) if is_raw(data) else None


def _raw(data: bytes, open_plain: Open, check_size: CheckSize) -> Image.Image:
    """The preview that the camera made or, if there is none of any use, a quick development."""
    rawpy = import_extra("rawpy", "raw files", "raw")
    with rawpy.imread(io.BytesIO(data)) as raw:
        sizes = raw.sizes
        check_size(sizes.raw_width, sizes.raw_height)
        try:
            thumb = raw.extract_thumb()
            image = open_plain(thumb.data) if isinstance(thumb.data, bytes) else Image.fromarray(thumb.data)
        except rawpy.LibRawError:
            image = None
        if image is None or max(image.size) < min(_SMALLEST_PREVIEW, sizes.width // 2):
            return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True))
    turn = _RAW_TURNS.get(sizes.flip)
    image = image.copy() if turn is None else image.transpose(turn)
    image.info = {}  # the preview may repeat the orientation
    return image


def _jxl_size(data: bytes) -> tuple[int, int]:
    start = 0
    if data.startswith(_JXL_BOXES):
        box = next(box for box in boxes(data, 0, len(data)) if box.kind in (b"jxlc", b"jxlp"))
        start = box.body + 4 * (box.kind == b"jxlp")
    bits = int.from_bytes(data[start + len(_JXL_STREAM) : start + 16], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return (take(5) + 1) * 8 if small else take((9, 13, 18, 30)[take(2)]) + 1

    small = take(1)
    height, ratio = side(), _JXL_RATIOS[take(3)]
    return int(height * ratio) if ratio else side(), height


def _from_array(values: Any) -> Image.Image:
    if values.dtype != "uint8":
        white = 1 if values.dtype.kind == "f" else 2 ** max(int(values.max()).bit_length(), 10) - 1
        values = (values.clip(0, white) * (255 / white)).round().astype("uint8")
    return Image.fromarray(values.squeeze(0) if values.shape[0] == 1 and values.ndim > 3 else values)


def _rendered(data: bytes) -> bytes:
    """An SVG as a PNG. As in a browser's `img`, it shows only what it holds itself."""
    resvg = import_extra("resvg_py", "SVG images", "svg")
    root = ElementTree.fromstring(data.lstrip())
    for element in root.iter():
        for name, value in list(element.attrib.items()):
            if name.endswith("href") and not value.strip().startswith(("#", "data:")):
                del element.attrib[name]
    return bytes(
        resvg.svg_to_bytes(tostring(root, encoding="unicode"), width=SVG_SIDE, height=SVG_SIDE, dpi=96)
    )
