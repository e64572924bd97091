"""Whether an editor reads its draft: it is given other drafts of the same images."""

from collections.abc import Callable, Sequence
from statistics import fmean

from capmend.text.english import is_content
from capmend.text.vocabulary import UNK, Vocabulary
from capmend.training.split import Captions, TrainingSplit

MOSTLY_UNMOVED = 0.5  # of outputs; an editor that writes from the image alone has about 0.7
FEW_KEPT = 0.6  # of a reference's content words; a fresh caption has about 0.4 of them by chance


def control(
    edit: Callable[[Captions], Captions], split: TrainingSplit, drafts: Captions, edited: Captions
) -> dict[str, float]:
    """`edited` is what `edit` made of `drafts`."""
    on_swapped, references = edit(swapped(drafts)), [captions[0] for captions in split.references]
    return {
        "swapped CIDEr": split.evaluate(on_swapped).corpus["CIDEr"],
        "unmoved": fmean(list(a) == list(b) for a, b in zip(edited, on_swapped, strict=True)),
        "kept": _kept(references, edit(references), split.vocabulary),  # of a reference's content words
    }


def ignores_draft(figures: dict[str, float]) -> bool:
    """Writing afresh over another image's draft is right, so being unmoved proves nothing alone."""
    return figures["unmoved"] > MOSTLY_UNMOVED and figures["kept"] < FEW_KEPT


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
