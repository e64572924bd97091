"""Notes on input that can be scored, but whose scores would mislead."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean

from capmend.formats import Item
from capmend.metrics.cider import SIGMA
from capmend.metrics.evaluation import Words

FEW_IMAGES = 50  # below this, frequencies from the references alone make CIDEr unlike a large set's
# Of the published COCO results' words, over 99% occur in the references. Another language shares a few names.
LEAST_SHARED_WORDS = 0.1
# No reference of COCO's test split is given to more than 8 of its 5,000 images.
STOCK_SHARE, STOCK_IMAGES = 0.05, 5

# Unicode's blocks for Thai, Lao, Myanmar, Khmer, kana and Han, which are written without spaces.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
_RUN = re.compile(f"{_UNSPACED}+")
_SPACED = re.compile(rf"{_UNSPACED}\s+{_UNSPACED}")
_LONG_WORD = 3  # characters: a longer run, in a caption with no spaces, is more likely a phrase
_LONGEST_WORD = 20  # characters, generous even for Thai, which counts its vowel and tone marks
_LIST = re.compile(r"""\s*[\[({]\s*['"].*['"][\s,]*[\])}]\s*""", re.DOTALL)


def of_coverage(scored: Sequence[Item], available: int, most: int, has_frequencies: bool) -> Iterator[str]:
    """`available` images have references, and the fullest of the results covers `most`."""
    splits = {image.split for image in scored}
    if len(scored) < most:
        yield f"the results cover different images, so all are scored on the {len(scored):,} they share"
    if len(scored) < available:
        yield f"scored {len(scored):,} of the {available:,} images that have references"
    if "train" in splits and len(splits) > 1:
        yield "these images come from several splits, train among them; --split test keeps one"
    if not has_frequencies and len(scored) < FEW_IMAGES:
        effect = "is 0 for a single image" if len(scored) == 1 else f"is unreliable on {len(scored)} images"
        yield (
            f"CIDEr {effect}, as it weighs each n-gram by its rarity among the images scored; "
            "give it a larger caption file to count in with --frequencies (in Python, frequencies=)"
        )


def _of_text(captions: Sequence[str]) -> Iterator[str]:
    if count := sum(_is_unspaced(caption) for caption in captions if not caption.isascii()):
        yield (
            f"no spaces between the words of {count:,} of {len(captions):,} captions, so each phrase counts "
            "as one word; split Chinese, Japanese or Thai text into words first, in results and references"
        )
    if count := sum(1 for caption in captions if _LIST.fullmatch(caption)):
        yield (
            f"a list written as text is scored as one caption ({count:,} of {len(captions):,}); "
            "give each caption a row of its own"
        )


def _is_unspaced(caption: str) -> bool:
    lengths = [len(run) for run in _RUN.findall(caption)]
    if 2 * sum(lengths) <= sum(map(str.isalpha, caption)):  # most of it is in another script
        return False
    return max(lengths, default=0) > (_LONGEST_WORD if _SPACED.search(caption) else _LONG_WORD)


def of_references(images: Sequence[Item]) -> Iterator[str]:
    captions = [caption for image in images for caption in image.captions]
    yield from _of_text(captions)
    ((caption, count),) = Counter(
        chain.from_iterable(dict.fromkeys(image.captions) for image in images)
    ).most_common(1)
    if count >= max(STOCK_IMAGES, STOCK_SHARE * len(images)):
        yield (
            f"{count:,} images share the reference {caption!r}; "
            "if it is a stock answer, take it out, or a result that repeats it scores as right"
        )


def of_system(
    captions: Sequence[str], results: Sequence[Words], references: Sequence[Sequence[Words]]
) -> Iterator[str]:
    """`results` are the tokens of `captions`, which should be the same kind of text as the references."""
    causes = list(_of_text(captions))
    yield from causes
    written, expected = list(filter(None, results)), list(chain.from_iterable(references))
    if causes or not written:
        return
    known = set(chain.from_iterable(expected))
    if fmean(word in known for word in chain.from_iterable(written)) < LEAST_SHARED_WORDS:
        yield "hardly any of its words are in the references; check the language and caption column of each"
    length, expected_length = fmean(map(len, written)), fmean(map(len, expected))
    if abs(length - expected_length) > SIGMA:
        hint = "; if a reference holds several captions, give each a row" if expected_length > length else ""
        yield (
            f"its captions average {length:.0f} words and the references {expected_length:.0f}, "
            f"which lowers the scores whatever they say{hint}"
        )
