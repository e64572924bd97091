"""`capmend explain`."""

from pathlib import Path
from typing import Annotated

import typer

from capmend.cli.options import Device, Model
from capmend.cli.run_options import Encoder
from capmend.errors import CapmendError

MAX_DRAFT_WORDS = 80  # each gets a copy of the photo


def explain(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A photo.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The figure: a .png, .svg or .pdf file.")
    ],
    draft: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Rewrite this caption, in place of the model's draft.")
    ] = None,
    model: Model = None,
    device: Device = "auto",
    encoder: Encoder = None,
) -> None:
    """Draw why a photo gets its caption: attention, recalled words, and what was copied from the draft."""
    from capmend import pipeline
    from capmend.results import Caption, Edited
    from capmend.review.figure import draw_explanation, figure_format
    from capmend.vision.images import decode_image

    figure_format(output)
    if draft and len(draft.split()) > MAX_DRAFT_WORDS:
        raise CapmendError(f"--draft has {len(draft.split())} words; a figure holds up to {MAX_DRAFT_WORDS}")
    if not image.is_file():
        raise CapmendError(f"{image}: no such file")
    if output.exists() and output.samefile(image):
        raise CapmendError(f"{output} is the photo itself: give the figure another name")
    try:
        photo = decode_image(image.read_bytes(), at_least=900)
    except CapmendError as error:
        raise CapmendError(f"{image}: {error}") from None

    loaded = pipeline.load(model, device=device, encoder=encoder)
    result: Caption | Edited
    if draft and draft.strip():
        [result] = loaded.edit([image], [draft], mode="rewrite", explain=True)
    else:
        [captioned] = loaded.caption([image], explain=True)
        result, draft = captioned, captioned.draft
    assert result.explanation
    draw_explanation(output, photo, result.explanation, draft=draft, caption=result.caption)
    print(result.caption)
