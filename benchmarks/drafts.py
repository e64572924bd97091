"""Drafts of Flickr8k by models that know something that the tables' editors do not.

    python -m benchmarks.drafts --data DIR --work DIR [--features STORE] starter smolvlm

Each part writes WORK/PART.jsonl for `capmend tables --drafts`, and goes on after a stop. SmolVLM is slow,
so it drafts only the photos of WORK/smolvlm, which is then the data set to give to `capmend tables`.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import torch
from PIL import Image

from benchmarks.data import needed
from capmend.vlm import Prompt, untested

SPLITS = ("dev", "test", "train")
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
SMOLVLM_EVERY = {"train": 5, "dev": 5, "test": 1}  # it drafts every fifth training photo, and so on
# Left to begin its own reply, the model often writes "In this image we can see".
PROMPT = Prompt(
    "Write a short one-sentence caption for this photo.", 24, "A", enough=lambda reply: reply.endswith(".")
)
# Only the captioner is needed. It skips the text corpus, which describes these photos, so it trains longer.
CAPTIONER_ONLY = ("editnet=false", "careful=false", "captioner.cross_entropy.epochs=6", "vision.fast=false")


def names(flickr8k, split):
    return needed(flickr8k / f"Flickr_8k.{split}Images.txt").read_text().split()


def subset(flickr8k, folder, splits):
    """A data set in Flickr8k's layout that has only the photos of `splits`."""
    kept = {name for each in splits.values() for name in each}
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for name in kept:
        shutil.copy2(flickr8k / "images" / name, folder / "images")
    lines = (flickr8k / "Flickr8k.token.txt").read_text().splitlines(keepends=True)
    (folder / "Flickr8k.token.txt").write_text("".join(x for x in lines if x.partition("#")[0] in kept))
    for split, each in splits.items():
        (folder / f"Flickr_8k.{split}Images.txt").write_text("\n".join(each) + "\n")
    return folder


def capmend(*arguments):
    subprocess.run([sys.executable, "-m", "capmend", *map(str, arguments)], check=True)


def starter(flickr8k, work, features):
    """The starter's recipe is trained on each half of the training photos, and drafts the other half."""
    splits, rows = {split: names(flickr8k, split) for split in SPLITS}, []
    store = ("--features", features) if features else ()
    settings = [part for setting in CAPTIONER_ONLY for part in ("--set", setting)]
    for half in (0, 1):
        seen = {"train": splits["train"][half::2], "dev": splits["dev"][::5]}
        model, drafts = work / f"model-{half}", work / f"drafts-{half}.jsonl"
        data = subset(flickr8k, work / f"seen-{half}", seen)
        capmend("train", data, "--recipe", "starter", *settings, *store, "-o", model)
        unseen = {split: each[1 - half :: 2] for split, each in splits.items()}
        data = subset(flickr8k, work / f"unseen-{half}", unseen)
        capmend("caption", data / "images", "--model", model, "--quick", "--no-edit", *store, "-o", drafts)
        rows.append(drafts.read_text())
    (work / "starter.jsonl").write_text("".join(rows))


def smolvlm(flickr8k, work, features):
    splits = {split: names(flickr8k, split)[:: SMOLVLM_EVERY[split]] for split in SPLITS}
    images, path = subset(flickr8k, work / "smolvlm", splits) / "images", work / "smolvlm.jsonl"
    path.touch()
    done = {json.loads(line)["file_name"] for line in path.read_text().splitlines()}
    waiting = [name for each in splits.values() for name in each if name not in done]
    model = untested(SMOLVLM, torch.device("cpu"))
    for start in range(0, len(waiting), model.batch):
        batch = waiting[start : start + model.batch]
        views = [model.look(Image.open(images / name).convert("RGB")) for name in batch]
        replies = model.write(views, [PROMPT] * len(batch))
        with path.open("a") as file:
            for name, reply in zip(batch, replies, strict=True):
                print(json.dumps({"file_name": name, "caption": reply.text}), file=file)


PARTS = {"starter": starter, "smolvlm": smolvlm}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--features", type=Path, help="a feature store that has Flickr8k")
    parser.add_argument("parts", nargs="+", choices=PARTS)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.data / "flickr8k", options.work, options.features)
