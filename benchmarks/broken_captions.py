"""How often the text rules find fault with captions that people wrote, and how fast they are.

python -m benchmarks.broken_captions --data DIR [--every N] [--show]
"""

import argparse
import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from capmend.checking.rules import find_faults
from capmend.checking.rules.fault import SURE


def peoples_captions(data):
    for name in ("coco", "flickr30k"):
        with gzip.open(data / "text" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
            yield name, [caption for line in lines for caption in json.loads(line)["captions"]]
    lines = (data / "flickr8k" / "Flickr8k.token.txt").read_text("utf-8").splitlines()
    yield "flickr8k", [line.partition("\t")[2] for line in lines]
    images = json.loads((data / "coco-6k" / "dataset.json").read_text("utf-8"))["images"]
    yield "coco-6k", [sentence["raw"] for image in images for sentence in image["sentences"]]
    references = json.loads((data / "scoring" / "karpathy-test-references.json").read_text("utf-8"))
    yield "karpathy-test", [note["caption"] for note in references["annotations"]]
    yield "true-long", captions_in(data / "checking" / "true-long" / "captions.jsonl")


def captions_in(path):
    return [json.loads(line)["caption"] for line in path.read_text("utf-8").splitlines()]


def report(name, captions, show):
    counts = Counter()
    for caption in captions:
        for claim in find_faults(caption):
            fate = "flagged" if not claim.fix else "applied" if claim.doubt == SURE else "offered"
            counts[f"{claim.kind} {fate}"] += 1
            if show:
                start, end = claim.span
                print(
                    claim.kind, fate, repr(f"{caption[:start][-60:]}«{claim.text[-90:]}»{caption[end:][:25]}")
                )
    print(f"{name}: {counts.total()} findings in {len(captions):,} captions", dict(counts))


def seconds(work, captions):
    start = time.process_time()
    for caption in captions:
        work(caption)
    return time.process_time() - start


def command_seconds(captions):
    """The processor time of the whole command, from its start to its written table."""
    with tempfile.TemporaryDirectory() as folder:
        lines = (json.dumps({"file_name": f"{n}.jpg", "caption": text}) for n, text in enumerate(captions))
        Path(folder, "in.jsonl").write_text("\n".join(lines))
        line = [sys.executable, "-m", "capmend", "check", f"{folder}/in.jsonl", "--text-only"]
        before = sum(os.times()[2:4])
        subprocess.run([*line, "-o", f"{folder}/out.jsonl"], check=True, capture_output=True)
        return sum(os.times()[2:4]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, help="take every Nth caption of the large sets")
    parser.add_argument("--show", action="store_true", help="print each finding")
    args = parser.parse_args()
    for name, captions in peoples_captions(args.data):
        report(name, captions[:: args.every if len(captions) > 1000 else 1], args.show)
    long = captions_in(args.data / "checking" / "long-captions.jsonl")
    report("models' long captions", long, args.show)

    hundred = [caption for caption in long if 80 <= len(caption.split()) <= 120] * 10
    ours, peer = seconds(find_faults, hundred), seconds(re.compile(r"\w+").findall, hundred)
    print(f"{len(hundred) / ours:,.0f} captions of 100 words a second; {ours / peer:.1f}× a regex word split")
    many = hundred * 20
    print(f"the command: {len(many) / command_seconds(many):,.0f} captions a second, on {len(many):,}")
    small, large = (seconds(find_faults, [" ".join(long[:count])] * 5) for count in (50, 500))
    print(f"ten times the words: {large / small:.1f}× the time")


if __name__ == "__main__":
    main()
