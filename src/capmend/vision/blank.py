"""Pictures of one colour."""

import colorsys

from PIL import Image, ImageStat

SPREAD = 8  # levels of 255 within which every pixel lies, which leaves room for JPEG's noise
GREY = 0.08  # the difference between channels under which a colour has no hue
# Where each hue ends, in degrees.
HUES = {
    15: "red",
    45: "orange",
    70: "yellow",
    170: "green",
    255: "blue",
    290: "purple",
    345: "pink",
    361: "red",
}


def blank_colour(picture: Image.Image) -> str | None:
    """The name of an RGB picture's colour, if it has only one."""
    statistics = ImageStat.Stat(picture)
    if any(high - low > SPREAD for low, high in statistics.extrema):
        return None
    hue, saturation, value = colorsys.rgb_to_hsv(*(mean / 255 for mean in statistics.mean))
    if saturation * value < GREY:
        return "black" if value < 0.12 else "white" if value > 0.92 else "grey"
    name = next(name for end, name in HUES.items() if 360 * hue < end)
    return "brown" if name == "orange" and value < 0.7 else name
