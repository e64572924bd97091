"""What recall finds, and what it costs.

    python benchmarks/recall.py words --data DIR [--model DIR]
    python benchmarks/recall.py matcher --data DIR --work DIR
    python benchmarks/recall.py scale --data DIR --work DIR

DIR holds flickr8k/. The matcher is trained once, into the work folder. `scale` needs capmend[java], whose
SPICE jar holds the text of COCO 2014. Times are process CPU times; set OMP_NUM_THREADS=1.
"""

import argparse
import json
import resource
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from capmend.formats import read_captions
from capmend.metrics.java import find_jar
from capmend.metrics.significance import compare_means
from capmend.recall.bags import Bags
from capmend.recall.codes import largest
from capmend.recall.index import CaptionIndex, exact_scores
from capmend.recall.lexicon import content_words
from capmend.recall.matcher import CaptionMatcher
from capmend.recall.memory import Memory, digests
from capmend.recall.recaller import Recaller
from capmend.recall.retrieval import NearestImages, Retriever
from capmend.recall.settings import RecallSettings
from capmend.storage.model_folder import TrainedModel, model_folder
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary
from capmend.training.collection import Collection, encode
from capmend.training.examples import Examples
from capmend.training.matcher import MatcherSettings, ranking_table, train_matcher
from capmend.training.run import Run
from capmend.vision.encoder import Encoder
from capmend.vision.extractor import FeatureExtractor

T = TypeVar("T")
COCO_IMAGES = 113_287
CHECKED = 40  # images that are also searched exactly


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def words(dev: Examples, model: Path | None) -> None:
    """The share of the references' content words, weighted by rarity, that are among the recalled."""
    recaller = TrainedModel.load(model_folder(model)).recaller
    memory, vocabulary, lexicon = recaller.memory, recaller.vocabulary, recaller.lexicon
    owner, ids, share = Bags.of(dev.references(vocabulary)).spread(np.arange(len(dev)))
    worth = np.zeros((len(dev), len(vocabulary)))
    worth[owner, ids] = share * -np.log(recaller.rates[ids])
    worth *= np.isin(np.arange(len(vocabulary)), vocabulary.encode(content_words(vocabulary)))
    images, first = dev.features(), None
    for name, variant in {
        "48 images and the lexicon": Recaller(memory, vocabulary, RecallSettings(), lexicon),
        "48 images": Recaller(memory, vocabulary, RecallSettings()),
        "4 images": Recaller(memory, vocabulary, RecallSettings(k=4)),
    }.items():
        recalled, seconds = timed(partial(variant.recall, images))
        found = 100 * np.take_along_axis(worth, recalled.ids, 1).sum(1) / worth.sum(1)
        first = found if first is None else first
        gap = compare_means(found, first)
        print(f"{name}: {found.mean():.1f}% ({gap.low:+.1f} to {gap.high:+.1f}), {seconds / len(dev):.5f} s")


def trained(collection: Collection, run: Run) -> tuple[CaptionMatcher, Vocabulary]:
    vocabulary = Vocabulary.count((words for captions in collection.train.tokens for words in captions), 5)
    return train_matcher(collection.train, collection.dev, vocabulary, MatcherSettings(), run), vocabulary


def coco_captions(vocabulary: Vocabulary) -> list[list[list[int]]]:
    jar = find_jar("spice/spice-1.0.jar")
    assert jar, "install capmend[java]"
    images = defaultdict(list)
    with zipfile.ZipFile(jar) as archive:
        for part in ("train", "val"):
            for row in json.loads(archive.read(f"coco/annotations/captions_{part}2014.json"))["annotations"]:
                images[row["image_id"]].append(vocabulary.encode(tokenize(row["caption"])))
    return list(images.values())[:COCO_IMAGES]


def milliseconds(retriever: Retriever, pooled: np.ndarray, batch: int) -> float:
    """For one image's top five."""
    batches = [(part, digests(["query"] * len(part))) for part in np.split(pooled, len(pooled) // batch)]
    retriever.search(*batches[0], 5)
    return 1000 * timed(lambda: [retriever.search(*batch, 5) for batch in batches])[1] / len(pooled)


def scale(collection: Collection, matcher: CaptionMatcher, vocabulary: Vocabulary) -> None:
    """COCO's photos are not at hand, so the queries are Flickr8k's, and so are the keys, repeated."""
    queries = np.stack([image.pooled for image in collection.dev.stream(range(128))])
    keys = np.stack([image.pooled for image in collection.train.stream()])
    everything = coco_captions(vocabulary)
    for tokens in (everything[: COCO_IMAGES // 10], everything):
        pooled = np.resize(keys, (len(tokens), keys.shape[1]))
        memory = Memory.build(pooled, list(map(str, range(len(tokens)))), tokens)
        index, seconds = timed(
            partial(CaptionIndex.build, matcher, memory, tokens, RecallSettings().shortlist)
        )
        print(f"{len(index.tokens):,} captions of {len(tokens):,} images, indexed in {seconds:.0f} s")
        for name, retriever in (("matcher", index), ("nearest images", NearestImages(memory))):
            batched, alone = milliseconds(retriever, queries, 64), milliseconds(retriever, queries[:8], 1)
            print(f"  {name}: {batched:.1f} ms an image in batches of 64, {alone:.1f} ms alone", flush=True)

    exact, seconds = timed(partial(exact_scores, matcher, queries[:CHECKED], index.tokens))
    print(f"exact search: {1000 * seconds / CHECKED:.0f} ms an image in a batch of {CHECKED}")
    fifth = np.take_along_axis(exact, largest(exact, 5)[:, -1:], 1)
    for index.shortlist in (16, 32, 64, 128):
        found = index.search(queries[:CHECKED], digests(["query"] * CHECKED), 5)
        kept = np.take_along_axis(exact, found.units, 1) >= fifth - 1e-6  # COCO repeats captions
        cost = milliseconds(index, queries[:64], 64)
        print(f"  shortlist of {index.shortlist}: {kept.mean():.1%} of the exact top 5, {cost:.1f} ms")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["words", "matcher", "scale"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("matcher-run"))
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    run = Run(arguments.work)
    items = [
        item for item in read_captions(arguments.data / "flickr8k").items() if item.split in ("train", "dev")
    ]
    collection = encode(items, FeatureExtractor(Encoder()), run)
    if arguments.what == "words":
        words(collection.dev, arguments.model)
        return
    (matcher, vocabulary), seconds = timed(partial(trained, collection, run))
    if arguments.what == "scale":
        scale(collection, matcher, vocabulary)
        return
    print(f"trained or loaded in {seconds:.0f} s")
    for way, row in ranking_table(matcher, collection.dev, vocabulary).items():
        print(f"{way} retrieval: " + ", ".join(f"{name} {value:.1f}" for name, value in row.items()))


if __name__ == "__main__":
    main()
