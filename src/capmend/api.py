"""`capmend.load`, and the model that it returns."""

from collections.abc import Iterable, Sequence
from typing import Literal

from capmend import pipeline
from capmend.pipeline.core import Images, Pipeline
from capmend.results import Caption, Checked, Edited, Rules
from capmend.support.files import AnyPath


def load(
    model: AnyPath | Sequence[AnyPath] | None = None,
    *,
    device: str = "auto",
    encoder: AnyPath | None = None,
    exact: bool = False,
    features: AnyPath | None = None,
    vlm: AnyPath | None = None,
    quick: bool = False,
) -> "Model":
    """Open a model folder, an ensemble of several that share a vocabulary, or by default the starter model.

    `encoder` is another place for the model's encoder, such as a local copy. `exact` runs it in fp32, not
    on the fast path. `features` is a store of imported features, in which images are found by id or name.
    `vlm` is the vision-language model that checks and drafts: a Hugging Face id, a folder or a server's URL.
    `quick` uses none.
    """
    return Model(
        pipeline.load(
            model, device=device, encoder=encoder, exact=exact, features=features, vlm=vlm, quick=quick
        )
    )


class Model:
    """Made by `load`. An image is a path, bytes or a PIL image; an unreadable one raises CapmendError."""

    def __init__(self, loaded: Pipeline) -> None:
        self._pipeline = loaded

    def caption(
        self,
        images: Images,
        *,
        edit: bool = True,
        rules: Rules | None = None,
        n_best: int = 1,
        beam: int | None = None,
        explain: bool = False,
        style: Literal["alt", "long", "tags"] | None = None,
        prompt: str | None = None,
    ) -> list[Caption]:
        """A caption for each image: recall, draft and, unless `edit` is false, edit.

        The trained captioner drafts for the images that it knows, and the vision-language model for the rest.
        With a `style` (one sentence, a paragraph or tags) or a `prompt` of your own, it drafts for all.
        """
        return self._pipeline.caption(
            images,
            edit=edit,
            rules=rules,
            n_best=n_best,
            beam=beam,
            explain=explain,
            style=style,
            prompt=prompt,
        )

    def check(self, images: Images, captions: str | Iterable[str | None]) -> list[Checked]:
        """The claims of each image's caption, and how far each is doubted. Nothing is changed."""
        return self._pipeline.check(images, captions)

    def edit(
        self,
        images: Images,
        captions: str | Iterable[str | None],
        *,
        mode: Literal["careful", "rewrite"] = "careful",
        confidence: float | None = None,
        passes: int = 1,
        rules: Rules | None = None,
        n_best: int = 1,
        beam: int | None = None,
        explain: bool = False,
        taught_words: bool = False,
    ) -> list[Edited]:
        """Mend the caption of each image.

        "careful" checks it, and repairs the claims whose doubt reaches `confidence`.
        "rewrite" writes the best caption given the draft, up to `passes` times.
        An empty caption is written afresh. `taught_words` also puts in the words that the model was taught.
        """
        return self._pipeline.edit(
            images,
            captions,
            mode=mode,
            confidence=confidence,
            passes=passes,
            rules=rules,
            n_best=n_best,
            beam=beam,
            explain=explain,
            taught_words=taught_words,
        )
