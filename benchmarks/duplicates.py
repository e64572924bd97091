"""How often `duplicate` finds a shared or shifted caption, and how often it blames a sound one.

python -m benchmarks.duplicates --data DIR [--split val|test] [--images N]
"""

import argparse
import json
from pathlib import Path

from PIL import Image, ImageOps

from capmend import pipeline
from capmend.runs.duplicates import ALIKE, GOOD_FIT, POOR_FIT, cosine


def short_captions(data, split):
    images = json.loads((data / "coco-6k" / "dataset.json").read_text("utf-8"))["images"]
    folder = data / "coco-6k" / "images"
    return [(folder / one["filename"], one["sentences"][0]["raw"]) for one in images if one["split"] == split]


def long_captions(data, split):
    folder = data / "checking" / "true-long"
    rows = [json.loads(line) for line in (folder / "captions.jsonl").read_text("utf-8").splitlines()]
    return [(folder / row["file_name"], row["caption"]) for row in rows[split == "test" :: 2]]


def another_shot(path):
    """A stand-in for the next photo of a series: mirrored, and cropped to a corner."""
    image = ImageOps.mirror(Image.open(path).convert("RGB"))
    return image.crop((0, 0, image.width * 3 // 4, image.height * 3 // 4))


def report(model, name, rows):
    """The fits are tried on every caption here. A run tries only those with a doubted claim."""
    paths, captions = zip(*rows, strict=True)
    images, count = list(model.see(paths)), len(rows)
    pairs = [cosine(one, other) for n, one in enumerate(images) for other in images[:n]]
    shots = list(map(cosine, images, model.see(map(another_shot, paths))))
    fits = [
        [model.fit(images[(n + step) % count], captions[n]) for step in (-1, 0, 1, 2)] for n in range(count)
    ]
    found = sum(own < POOR_FIT and max(true, after) > GOOD_FIT for _, true, own, after in fits)
    blamed = sum(own < POOR_FIT and max(before, after) > GOOD_FIT for before, own, after, _ in fits)
    print(f"{name}, {count} images")
    print(f"  unrelated pairs called unlike: {sum(one < ALIKE for one in pairs) / len(pairs):.1%}")
    print(f"  shots of one scene called unlike: {sum(one < ALIKE for one in shots)} (least {min(shots):.2f})")
    print(f"  shifted captions found: {found}; sound ones blamed: {blamed}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--images", type=int, default=100)
    args = parser.parse_args()
    model = pipeline.load(quick=True)
    report(model, "short captions", short_captions(args.data, args.split)[: args.images])
    report(model, "long captions", long_captions(args.data, args.split)[: args.images // 3])


if __name__ == "__main__":
    main()
