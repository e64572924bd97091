"""Figure 3 of Show, Recall, and Tell and Figure 5 of Show, Edit and Tell, on one sheet."""

import io
import warnings
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

import matplotlib.style
import numpy as np
from PIL import Image

from capmend.errors import CapmendError
from capmend.results import Explanation, Recalled, Trace
from capmend.review.figures.canvas import MUTED, Canvas
from capmend.review.figures.panels import attention_tiles, width_for, word_matrix
from capmend.support.files import write_bytes
from capmend.text.english import FUNCTION_WORDS

FORMATS = ("png", "svg", "pdf")
_RECALL, _EDIT = "#0b7285", "#b4460f"
_MOST_RECALLED, _MOST_RECALLED_WORDS = 5, 12
_GUTTER = 0.6
_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "capmend", "pdf.fonttype": 42}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def figure_format(path: Path) -> str:
    format = path.suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise CapmendError(f"{path}: a figure's name must end in .png, .svg or .pdf")
    return format


def draw_explanation(
    path: Path, photo: Image.Image, explanation: Explanation, *, draft: str, caption: str
) -> None:
    """Draw whichever parts the explanation has. The same input gives the same bytes."""
    format = figure_format(path)
    photo = photo.copy()
    photo.thumbnail((900, 900))
    both = {"captioner": explanation.captioner, "editor": explanation.editor}
    traces = {name: trace for name, trace in both.items() if trace and trace.words}
    if len(traces) > 1 and traces["captioner"].recalled_weights:  # one such panel is enough
        traces["editor"] = replace(traces["editor"], recalled_weights=None)
    widths = [width_for(trace.words) for trace in traces.values()]
    output = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas(max(sum(widths) + _GUTTER * (len(widths) - 1), 9))
        _summary(canvas, photo, draft, caption, explanation.recalled)
        left, top, bottom = 0.0, canvas.y, canvas.y
        for (name, trace), width in zip(traces.items(), widths, strict=True):
            canvas.column(left, top, width if len(traces) > 1 else canvas.width)
            _decoder(canvas, photo, trace, name, explanation.grid)
            left, bottom = left + width + _GUTTER, max(bottom, canvas.y)
        canvas.y = bottom
        canvas.finish().savefig(output, format=format, dpi=110, metadata=_UNDATED.get(format))
    write_bytes(path, output.getvalue())


def _summary(
    canvas: Canvas, photo: Image.Image, draft: str, caption: str, recalled: tuple[Recalled, ...]
) -> None:
    scale = min(3.9 / photo.width, 3.2 / photo.height)
    width, height = photo.width * scale, photo.height * scale
    canvas.axes(0, 0, width, height).imshow(photo, aspect="auto")
    x = width + 0.35

    def label(text: str, colour: str) -> None:
        canvas.paragraph(text, 8.5, x=x, color=colour, weight="bold")
        canvas.y += 0.03

    if draft.strip() and draft != caption:
        label("DRAFT", MUTED)
        canvas.paragraph(draft, 12, x=x, color=MUTED)
        canvas.y += 0.15
    label("CAPTION", _EDIT)
    canvas.paragraph(caption, 15, x=x)
    if recalled:
        canvas.y += 0.2
        label("RECALLED FROM THE MEMORY, BY SIMILARITY", _RECALL)
    for entry in recalled[:_MOST_RECALLED]:
        canvas.text(x, canvas.y, f"{entry.similarity:.2f}", 9.5, color=MUTED)
        words = [word for word in entry.words if word not in FUNCTION_WORDS]
        text = entry.captions[0] if entry.captions else " · ".join(words)
        canvas.paragraph(text or "(no words)", 9.5, x=x + 0.45, most_lines=2 if entry.captions else 1)
        canvas.y += 0.03
    canvas.y = max(canvas.y, height)


def _decoder(
    canvas: Canvas, photo: Image.Image, trace: Trace, name: str, grid: tuple[int, int] | None
) -> None:
    colour = _EDIT if name == "editor" else _RECALL
    new = _new_words(trace)
    if trace.attention and grid:  # a detector's boxes have no places that are known here
        canvas.heading(f"Where the {name} looked", "Attention on the photo as each word was written.")
        attention_tiles(canvas, photo, trace.words, trace.attention, grid, colour=colour, marked=new)
    if trace.recalled_weights and trace.recalled_words:
        weights = np.array(trace.recalled_weights)  # word × recalled word
        used = weights * np.array(trace.switch or [1.0])[:, None]
        kept = np.argsort(-used.max(0), kind="stable")[:_MOST_RECALLED_WORDS]
        kept = kept[np.argsort(used[:, kept].argmax(0), kind="stable")]  # in the order of their use
        canvas.heading(
            f"What the {name} took from the recalled words",
            f"The weights of the {len(kept)} most used of {len(trace.recalled_words)} recalled words. "
            "The switch is the share of each written word that came from them.",
        )
        sources = [trace.recalled_words[index] for index in kept]
        word_matrix(
            canvas,
            trace.words,
            sources,
            weights[:, kept],
            gate=trace.switch,
            gate_name="switch",
            colour=colour,
        )
    if trace.alignment and trace.draft_words:
        canvas.heading(
            f"What the {name} copied from the draft",
            "Attention on the draft's words; SCMA copies the memory of the outlined one. "
            "The copy gate is how much of it was let in. New words are bold.",
        )
        word_matrix(
            canvas,
            trace.words,
            trace.draft_words,
            trace.alignment,
            gate=trace.copy_gate,
            gate_name="copy gate",
            colour=colour,
            marked=new,
            outline_largest=True,
        )


def _new_words(trace: Trace) -> set[int]:
    """The places of the written words that the draft did not have there."""
    if not trace.draft_words:
        return set()
    changes = SequenceMatcher(None, trace.draft_words, trace.words, autojunk=False).get_opcodes()
    return {index for kind, _, _, start, end in changes if kind != "equal" for index in range(start, end)}
