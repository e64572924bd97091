"""Figure 3 of Show, Recall, and Tell and Figure 5 of Show, Edit and Tell, on one sheet."""

import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle
from PIL import Image

from capmend.errors import CapmendError
from capmend.results import Explanation, Trace
from capmend.support.files import atomic_write
from capmend.support.messages import visible
from capmend.text.english import is_content

MOST_RECALLED, MOST_RECALLED_WORDS = 5, 12
# In inches: the least width of a decoder's column, a word's cell, a photo's tile, and the summary's height.
COLUMN, CELL, TILE, SUMMARY = 7.5, 0.3, 1.4, 3.2
_UNDATED = {"png": None, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "capmend", "pdf.fonttype": 42}
Panel = tuple[str, float, Callable[[SubFigure], None]]  # its title, its height, and what draws it


def figure_format(path: Path) -> str:
    format = path.suffix.lower().removeprefix(".")
    if format not in _UNDATED:
        raise CapmendError(f"{path}: a figure's name must end in .png, .svg or .pdf")
    return format


def draw_explanation(
    path: Path, photo: Image.Image, explanation: Explanation, *, draft: str, caption: str
) -> None:
    """Draw whichever parts the explanation has. The same input gives the same bytes."""
    format = figure_format(path)
    both = {"captioner": explanation.captioner, "editor": explanation.editor}
    traces = {name: trace for name, trace in both.items() if trace and trace.words}
    if len(traces) > 1 and traces["captioner"].recalled_weights:  # one such panel is enough
        traces["editor"] = replace(traces["editor"], recalled_weights=None)
    width = max([COLUMN, *(CELL * len(trace.words) + 2 for trace in traces.values())])
    columns = [list(_panels(name, trace, photo, explanation.grid, width)) for name, trace in traces.items()]
    heights = [SUMMARY, max([CELL, *(sum(height for _, height, _ in column) for column in columns)])]
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings(), atomic_write(path) as file:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((max(width * len(columns), 2 * COLUMN), sum(heights)), layout="constrained")
        top, body = figure.subfigures(2, height_ratios=heights)
        _summary(top, photo, draft, caption, explanation)
        for side, column in zip(body.subfigures(1, len(columns) or 1, False).flat, columns, strict=False):
            parts = side.subfigures(len(column), 1, False, height_ratios=[height for _, height, _ in column])
            for part, (title, _, draw) in zip(parts.flat, column, strict=True):
                part.suptitle(title, x=0.01, ha="left", weight="bold")
                draw(part)
        figure.savefig(file, format=format, dpi=110, metadata=_UNDATED[format])


def _summary(part: SubFigure, photo: Image.Image, draft: str, caption: str, explanation: Explanation) -> None:
    picture, words = part.subplots(1, 2, width_ratios=[1, 3])
    picture.imshow(photo)
    lines = [f"Draft: {draft}"] if draft.strip() and draft != caption else []
    lines = [textwrap.fill(visible(line), 110) for line in (*lines, f"Caption: {caption}")]
    lines += ["\nRecalled, by similarity:"] if explanation.recalled else []
    for entry in explanation.recalled[:MOST_RECALLED]:
        text = entry.captions[0] if entry.captions else " · ".join(filter(is_content, entry.words))
        lines.append(f"{entry.similarity:.2f}  {textwrap.shorten(visible(text), 100, placeholder=' …')}")
    words.text(0, 1, "\n".join(lines), size=12, va="top", linespacing=1.6, in_layout=False)
    for axes in (picture, words):
        axes.set_axis_off()


def _panels(
    name: str, trace: Trace, photo: Image.Image, grid: tuple[int, int] | None, width: float
) -> Iterator[Panel]:
    if trace.attention and grid:  # a detector's boxes have no places that are known here
        columns = int(width / TILE)
        shape = math.ceil(len(trace.words) / columns), columns
        draw = partial(attention_tiles, photo, trace.words, np.reshape(trace.attention, (-1, *grid)), shape)
        yield f"Where the {name} looked as it wrote each word", TILE * shape[0] + 0.5, draw
    if trace.recalled_weights and trace.recalled_words:
        weights = np.array(trace.recalled_weights)  # word × recalled word
        used = weights * np.array(trace.switch or [1.0])[:, None]
        kept = np.argsort(-used.max(0), kind="stable")[:MOST_RECALLED_WORDS]
        kept = kept[np.argsort(used[:, kept].argmax(0), kind="stable")]  # in the order of their use
        sources = [trace.recalled_words[index] for index in kept]
        draw = partial(word_matrix, trace.words, sources, weights[:, kept], "switch", trace.switch)
        yield f"What the {name} took from the most used recalled words", CELL * len(kept) + 2, draw
    if trace.alignment and trace.draft_words:
        sources, weights = list(trace.draft_words), np.array(trace.alignment)
        draw = partial(word_matrix, trace.words, sources, weights, "copy gate", trace.copy_gate)
        yield f"What the {name} copied from the draft", CELL * len(sources) + 2, draw


def attention_tiles(
    photo: Image.Image, words: Sequence[str], attention: np.ndarray, shape: tuple[int, int], part: SubFigure
) -> None:
    """The photo once for each word, lit where the decoder looked."""
    small = photo.resize((240, 180))
    for index, (word, cells) in enumerate(zip(words, attention.astype(np.float32), strict=True), 1):
        light = Image.fromarray(cells / (cells.max() or 1)).resize(small.size, Image.Resampling.BICUBIC)
        axes = part.add_subplot(*shape, index, xticks=[], yticks=[], xlabel=visible(word)[:14])
        axes.imshow(np.asarray(small) / 255 * (0.22 + 0.78 * np.asarray(light).clip(0, 1)[..., None] ** 0.7))


def word_matrix(
    words: Sequence[str],
    sources: Sequence[str],
    weights: np.ndarray,
    gate_name: str,
    gate: Sequence[float] | None,
    part: SubFigure,
) -> None:
    """Written words go across, under their gates, and source words down. Each word's best is outlined."""
    bars, axes = part.subplots(2, sharex=True, height_ratios=[3, len(sources)])
    bars.bar_label(bars.bar(range(len(gate or ())), gate or (), 0.6), fmt="%.2f", size=8)
    bars.set(ylim=(0, 1.3), yticks=[0, 1], ylabel=gate_name, visible=gate is not None)
    part.colorbar(axes.imshow(weights.T, cmap="Blues", vmin=0, aspect="auto"))
    axes.set_yticks(range(len(sources)), [visible(word)[:16] for word in sources])
    axes.set_xticks(range(len(words)), [visible(word)[:16] for word in words], rotation=45, ha="right")
    for index, source in enumerate(weights.argmax(1)):
        axes.add_patch(Rectangle((index - 0.5, source - 0.5), 1, 1, fill=False))
