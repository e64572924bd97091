"""capmend's scorer against pycocoevalcap: speed, growth with size, and agreement of the tokenizers.

    python benchmarks/scoring.py --data DIR [--tokenizer]

DIR holds scoring/karpathy-test-references.json and scoring/edit-paper-xe.results.json. Needs Java, a POSIX
system and capmend[java], whose SPICE jar holds the text of COCO 2014.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from capmend.metrics import CiderD
from capmend.metrics.java import find_jar
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary

PEER = """
import json, sys
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

res = {result["image_id"]: [result] for result in json.load(open(sys.argv[1]))}
gts = {image: [] for image in res}
for annotation in json.load(open(sys.argv[2]))["annotations"]:
    gts[annotation["image_id"]].append(annotation)
gts, res = PTBTokenizer().tokenize(gts), PTBTokenizer().tokenize(res)
scores = [metric.compute_score(gts, res)[0] for metric in (Bleu(4), Rouge(), Cider())]
print(json.dumps({"Bleu_4": scores[0][3], "ROUGE_L": scores[1], "CIDEr": scores[2]}))
"""
# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
TIMER = """
import json, resource, subprocess, sys, time

start = time.perf_counter()
output = subprocess.run(sys.argv[1:], check=True, capture_output=True).stdout
wall = time.perf_counter() - start
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([wall, usage.ru_utime + usage.ru_stime, megabytes, json.loads(output.splitlines()[-1])]))
"""


@dataclass
class Run:
    wall: float
    cpu: float
    megabytes: float
    scores: dict[str, float]


def run(*arguments: object) -> Run:
    command = [sys.executable, "-c", TIMER, sys.executable, *map(str, arguments)]
    return Run(*json.loads(subprocess.check_output(command)))


def run_capmend(results: Path, references: Path) -> Run:
    return run("-m", "capmend", "score", results, references, "--json")


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def whole_command(results: Path, references: Path, repeats: int) -> None:
    pairs = [(run_capmend(results, references), run("-c", PEER, results, references)) for _ in range(repeats)]
    ours, theirs = zip(*pairs, strict=True)
    gap = max(abs(ours[0].scores[key] - value) for key, value in theirs[0].scores.items())
    print(f"Whole command, median of {repeats} (largest difference in a score: {gap:.1e})")
    for clock in ("wall", "cpu"):
        capmend, peer = (median(getattr(one, clock) for one in runs) for runs in (ours, theirs))
        print(f"  {clock}: capmend {capmend:.2f} s, pycocoevalcap {peer:.2f} s, {peer / capmend:.1f}x")


def coco_captions() -> list[list[str]]:
    jar = find_jar("spice/spice-1.0.jar")
    assert jar
    images = defaultdict(list)
    with zipfile.ZipFile(jar) as archive:
        for part in ("train", "val"):
            for annotation in json.loads(archive.read(f"coco/annotations/captions_{part}2014.json"))[
                "annotations"
            ]:
                images[annotation["image_id"]].append(annotation["caption"])
    return list(images.values())


def reward(coco: list[list[str]]) -> None:
    """A step of self-critical training: five samples for each of 50 images, out of all of COCO."""
    words = [list(map(tokenize, captions)) for captions in coco]
    vocabulary = Vocabulary.count((caption for captions in words for caption in captions), min_count=5)
    ids = [list(map(vocabulary.encode, captions)) for captions in words]
    start = time.process_time()
    scorer = CiderD(ids)
    print(f"Batch CIDEr-D: {sum(map(len, ids)):,} references prepared in {time.process_time() - start:.1f} s")

    def text(caption: list[int]) -> str:
        return " ".join(map(str, caption))

    chance = random.Random(0)
    ours = peer = 0.0
    batches = 10
    for _ in range(batches):
        images = chance.sample(range(len(ids)), 50) * 5
        samples = [chance.choice(ids[image])[:6] + chance.choice(ids[image])[5:] for image in images]
        gts = {row: list(map(text, ids[image])) for row, image in enumerate(images)}
        res = {row: [text(sample)] for row, sample in enumerate(samples)}
        ours += cpu_seconds(partial(scorer.score, samples, images)) / batches
        peer += cpu_seconds(partial(Cider().compute_score, gts, res)) / batches
    print(
        f"  250 captions: capmend {1e3 * ours:.1f} ms, pycocoevalcap {1e3 * peer:.0f} ms, {peer / ours:.0f}x"
    )


def growth(coco: list[list[str]]) -> None:
    print("Growth of the whole command")
    with tempfile.TemporaryDirectory() as folder:
        results, references = Path(folder, "results.json"), Path(folder, "references.json")
        for size in (5_000, 50_000):
            images = list(enumerate(coco[:size]))
            results.write_text(json.dumps([{"image_id": i, "caption": coco[-i - 1][0]} for i, _ in images]))
            annotations = [{"image_id": i, "caption": one} for i, captions in images for one in captions]
            references.write_text(
                json.dumps({"images": [{"id": i} for i, _ in images], "annotations": annotations})
            )
            result = run_capmend(results, references)
            print(f"  {size:,} images: {result.cpu:.2f} CPU s, {result.megabytes:.0f} MB")


def tokenizer(coco: list[list[str]]) -> None:
    """The official tokenizer looks past a caption's end, so each is followed by the same sentence."""
    captions = [" ".join(caption.split()) for captions in coco for caption in captions]
    official = PTBTokenizer().tokenize(
        {i: [{"caption": one}, {"caption": "A dog"}] for i, one in enumerate(captions)}
    )
    wrong = [one for i, one in enumerate(captions) if " ".join(tokenize(one)) != official[i][0]]
    print(f"Tokenizer: {len(wrong)} of {len(captions):,} captions differ", *wrong[:20], sep="\n  ")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tokenizer", action="store_true", help="also compare tokens on all of COCO")
    options = parser.parse_args()
    folder = options.data / "scoring"
    whole_command(
        folder / "edit-paper-xe.results.json", folder / "karpathy-test-references.json", options.repeats
    )
    coco = coco_captions()
    growth(coco)
    reward(coco)
    if options.tokenizer:
        tokenizer(coco)


if __name__ == "__main__":
    main()
