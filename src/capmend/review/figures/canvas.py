"""A figure that is filled from the top down, in inches, and takes its size from what was put on it."""

import textwrap
import unicodedata
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

INK, MUTED, RULE = "#1f2328", "#636a73", "#d9dce1"
MARGIN = 0.45
_CHARACTER_WIDTH = 0.56 / 72  # inches for each point of font size, in running text


def printable(text: str) -> str:
    """One line, without the control characters that an SVG file cannot hold."""
    unfit = ("Cc", "Cs", "Cn")
    return " ".join("".join(" " if unicodedata.category(c) in unfit else c for c in text).split())


def shorten(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else text[: length - 1] + "…"


class Canvas:
    """`y` is the distance from the top at which the next thing goes. `x` counts from the column's edge."""

    def __init__(self, width: float) -> None:
        self.width = width
        self.y = 0.0
        self._left, self._right = 0.0, width
        self._figure = Figure()
        self._axes: list[tuple[Axes, Bbox]] = []

    def column(self, left: float, top: float, width: float) -> None:
        self._left, self.y, self.width = left, top, width

    def text(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        style = {"color": INK, "va": "top", **style}
        self._figure.text(
            self._left + x, -y, text, size=size, transform=self._figure.dpi_scale_trans, **style
        )

    def paragraph(self, text: str, size: float, *, x: float = 0, most_lines: int = 12, **style: Any) -> None:
        columns = int((self.width - x) / (size * _CHARACTER_WIDTH))
        for line in textwrap.wrap(printable(text), columns, max_lines=most_lines, placeholder=" …"):
            self.text(x, self.y, line, size, **style)
            self.y += size * 1.45 / 72

    def heading(self, title: str, note: str) -> None:
        self.y += 0.3
        self.axes(0, self.y, self.width, 0.01).set_facecolor(RULE)
        self.y += 0.22
        self.paragraph(title, 13, weight="bold")
        self.paragraph(note, 9.5, color=MUTED)
        self.y += 0.14

    def axes(self, x: float, y: float, width: float, height: float) -> Axes:
        """Bare axes, with their top left corner at (x, y)."""
        axes = self._figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0, labelsize=9.5, labelcolor=INK)
        self._axes.append((axes, Bbox.from_bounds(self._left + x, -y - height, width, height)))
        self._right = max(self._right, self._left + x + width)
        return axes

    def finish(self) -> Figure:
        width, height = self._right + 2 * MARGIN, self.y + 2 * MARGIN
        self._figure.set_size_inches(width, height)
        for axes, box in self._axes:
            left, bottom = box.x0 + MARGIN, box.y0 + height - MARGIN
            axes.set_position((left / width, bottom / height, box.width / width, box.height / height))
        for text in self._figure.texts:
            x, y = text.get_position()
            text.set_position((x + MARGIN, y + height - MARGIN))
        return self._figure
