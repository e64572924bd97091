"""Whether an editor reads its draft: it is given other drafts of the same images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from capmend.text.english import is_content
from capmend.text.vocabulary import UNK, Vocabulary
from capmend.training.split import Captions, TrainingSplit

MOSTLY_UNMOVED = 0.5  # of outputs; an editor that writes from the image alone has about 0.7
FEW_KEPT = 0.6  # of a reference's content words; a fresh caption has about 0.4 of them by chance


@dataclass(frozen=True)
class Control:
    swapped: float  # the CIDEr of the outputs when each image has another image's draft
    unmoved: float  # the share of those that equal the output on the image's own draft
    kept: float  # the share of a reference's content words that remain when it is the draft

    @property
    def ignores_draft(self) -> bool:
        """Writing afresh over another image's draft is right, so being unmoved proves nothing alone."""
        return self.unmoved > MOSTLY_UNMOVED and self.kept < FEW_KEPT


def control(
    edit: Callable[[Captions], Captions], split: TrainingSplit, drafts: Captions, edited: Captions
) -> Control:
    """`edited` is what `edit` made of `drafts`."""
    on_swapped = edit(swapped(drafts))
    unmoved = sum(list(a) == list(b) for a, b in zip(edited, on_swapped, strict=True)) / len(edited)
    references = [captions[0] for captions in split.references]
    cider = split.evaluate(on_swapped).corpus["CIDEr"]
    return Control(cider, unmoved, _kept(references, edit(references), split.vocabulary))


def swapped(drafts: Captions) -> list[Sequence[int]]:
    """Each image gets the draft of one that is far from it in the list, as neighbours are often alike."""
    half = len(drafts) // 2
    return [*drafts[half:], *drafts[:half]]


def _kept(drafts: Captions, edited: Captions, vocabulary: Vocabulary) -> float:
    kept = [
        word in after
        for before, after in zip(drafts, edited, strict=True)
        for word in before
        if word != UNK and is_content(vocabulary.words[word])
    ]
    return sum(kept) / max(len(kept), 1)
