"""Make the COCO subset and the text corpus from public downloads. docs/papers.md says where to get those.

    python -m benchmarks.data --data DIR [PART...]

DIR holds dataset_coco.json, dataset_flickr30k.json, train2014/, val2014/ and flickr8k/.
"""

import argparse
import gzip
import json
import random
import shutil
from pathlib import Path

SUBSET = {"train": 5263, "val": 299, "test": 500}  # as many as the starter had


def needed(path):
    if not path.exists():
        raise SystemExit(f"{path} is missing; docs/papers.md says where to get it")
    return path


def karpathy(path):
    return json.loads(needed(path).read_bytes())["images"]


def subset(data):
    """A fixed random draw from each of Karpathy's splits."""
    images, chosen = karpathy(data / "dataset_coco.json"), []
    for split, count in SUBSET.items():
        pool = [image for image in images if image["split"] == split]
        chosen += random.Random(0).sample(pool, min(count, len(pool)))
    sources = [needed(data / image["filepath"] / image["filename"]) for image in chosen]
    folder = data / "coco-6k"
    if (folder / "dataset.json").exists():
        raise SystemExit(f"{folder} already holds a subset; delete it first")
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for source in sources:
        shutil.copy(source, folder / "images")
    listed = [image | {"filepath": "images"} for image in chosen]
    (folder / "dataset.json").write_text(json.dumps({"images": listed}))


def text(data):
    """COCO's training captions and Flickr30k's, without any photo of Flickr8k or held out in the subset."""
    lines = needed(data / "flickr8k" / "Flickr8k.token.txt").read_text("utf-8").splitlines()
    flickr8k = {line.partition("_")[0] + ".jpg" for line in lines}  # Flickr30k names a photo by its id alone
    own = karpathy(data / "coco-6k" / "dataset.json")
    left_out = flickr8k | {image["filename"] for image in own if image["split"] in ("val", "test")}
    corpora = {
        "coco": [image for image in karpathy(data / "dataset_coco.json") if image["split"] == "train"],
        "flickr30k": karpathy(data / "dataset_flickr30k.json"),
    }
    (data / "text").mkdir(exist_ok=True)
    for name, images in corpora.items():
        with gzip.open(data / "text" / f"{name}.jsonl.gz", "wt", encoding="utf-8") as file:
            for image in images:
                if image["filename"] not in left_out:
                    print(json.dumps({"captions": [each["raw"] for each in image["sentences"]]}), file=file)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (subset, text)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.data)
