"""The panels that show one decoder's trace: its attention on the photo, and its weights on words."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle
from PIL import Image

from capmend.review.figures.canvas import INK, MUTED, RULE, Canvas, shorten

_GAP = 0.08
_CELL = 0.25
_LABELS = 1.2  # the room for a matrix's row labels
_BARS = 0.45
_KEY = 0.45


def width_for(words: Sequence[str]) -> float:
    """The width of a column that holds these words' panels."""
    return max(7.2, _LABELS + _CELL * len(words) + _KEY)


def attention_tiles(
    canvas: Canvas,
    photo: Image.Image,
    words: Sequence[str],
    attention: list[list[float]],
    grid: tuple[int, int],
    *,
    colour: str,
    marked: Collection[int] = (),
) -> None:
    """The photo once for each word, lit where the decoder looked."""
    most = round(canvas.width / 1.2)
    columns = max(most - 1, math.ceil(len(words) / math.ceil(len(words) / most)))
    width = (canvas.width + _GAP) / columns - _GAP
    height = width * float(np.clip(photo.height / photo.width, 0.5, 1.25))
    small = photo.resize((240, round(240 * height / width)))
    pixels = np.asarray(small) / 255

    for index, (word, weights) in enumerate(zip(words, attention, strict=True)):
        x, y = index % columns * (width + _GAP), canvas.y + index // columns * (height + 0.36)
        cells = np.array(weights, dtype=np.float32).reshape(grid)
        light = Image.fromarray(cells / (cells.max() or 1)).resize(small.size, Image.Resampling.BICUBIC)
        lit = pixels * (0.22 + 0.78 * np.asarray(light).clip(0, 1)[..., None] ** 0.7)
        canvas.axes(x, y, width, height).imshow(lit, aspect="auto")
        style = {"color": colour, "weight": "bold"} if index in marked else {}
        canvas.text(
            x + width / 2, y + height + 0.2, shorten(word, 14), 10.5, ha="center", va="baseline", **style
        )
    canvas.y += math.ceil(len(words) / columns) * (height + 0.36)


def word_matrix(
    canvas: Canvas,
    words: Sequence[str],
    sources: Sequence[str],
    weights: list[list[float]] | np.ndarray,
    *,
    gate: Sequence[float] | None,
    gate_name: str,
    colour: str,
    marked: Collection[int] = (),
    outline_largest: bool = False,
) -> None:
    """Written words across and source words down, under a bar of the gate for each written word."""
    matrix = np.asarray(weights).T  # source × word
    cell = float(np.clip((canvas.width - _LABELS - _KEY) / len(words), _CELL, 0.8))
    width, height = cell * len(words), _CELL * len(sources)

    if gate is not None:
        canvas.y += 0.15
        bars = canvas.axes(_LABELS, canvas.y, width, _BARS)
        bars.bar(range(len(words)), 1, width=0.6, color=RULE, alpha=0.45, linewidth=0)
        bars.bar(range(len(words)), gate, width=0.6, color=colour, linewidth=0)
        bars.set(xlim=(-0.5, len(words) - 0.5), ylim=(0, 1))
        bars.set_yticks([0.5], [gate_name], weight="bold", color=colour)
        for index, value in enumerate(gate if cell > 0.35 else ()):
            bars.text(index, 1.05, f"{value:.2f}", size=8, color=MUTED, ha="center", va="bottom")
        canvas.y += _BARS + 0.1

    axes = canvas.axes(_LABELS, canvas.y, width, height)
    shades = LinearSegmentedColormap.from_list("weights", ["#f4f5f7", colour])
    edges = np.arange(len(words) + 1) - 0.5, np.arange(len(sources) + 1) - 0.5
    top = max(math.ceil(matrix.max() * 10), 1) / 10
    mesh = axes.pcolormesh(*edges, matrix, cmap=shades, vmin=0, vmax=top, edgecolor="white", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_yticks(range(len(sources)), [shorten(word, 16) for word in sources])
    labels = [shorten(word, 16) for word in words]
    longest = max(map(len, labels)) * 0.08
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if longest > cell else {}
    axes.set_xticks(range(len(words)), labels, **slant)
    for index in marked:
        axes.get_xticklabels()[index].set(color=colour, weight="bold")
    for index, source in enumerate(matrix.argmax(0) if outline_largest else ()):
        corner = (index - 0.5, source - 0.5)
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=INK, linewidth=1.3, clip_on=False))

    scale = canvas.axes(_LABELS + width + 0.2, canvas.y, 0.1, min(height, 1.5))
    key = axes.figure.colorbar(mesh, cax=scale, ticks=[0, top])
    key.outline.set_visible(False)
    scale.tick_params(length=0, labelsize=8, labelcolor=MUTED)
    canvas.y += height + 0.25 + (0.7 * longest if slant else 0)
