"""Whether EditNet's changes would make good repairs in careful mode, on Flickr8k's dev photos with `--quick`.

    python -m benchmarks.proposals --data DIR [--model DIR] [--most N]

Where careful mode changes nothing, EditNet's rewrite is taken if it replaces one word, of a claim with at
least some doubt. The rival is careful mode with a lower `--confidence`.
"""

import argparse
from pathlib import Path

import numpy as np

import capmend
from benchmarks.checking import plain, put_right
from benchmarks.checking_data import human_captions, read_rows
from benchmarks.editors import rewritten, share

DOUBTS = (0.25, 0.1, 0.0)
CONFIDENCES = (0.35, 0.25)


def proposed(row, rewrite, least):
    old, new = plain(row.original), plain(rewrite)
    changed = [a for a, b in zip(old, new, strict=False) if a != b]
    if row.edits or len(old) != len(new) or len(changed) != 1:
        return row.caption
    doubted = any(changed[0] in plain(claim.text) and claim.doubt >= least for claim in row.claims)
    return rewrite if doubted else row.caption


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--most", type=int, default=400)
    arguments = parser.parse_args()
    pipeline = capmend.load(arguments.model, quick=True)._pipeline
    wrong = read_rows(arguments.data / "editing" / "wrong-word-dev.jsonl")[: arguments.most]
    sound = dict(sorted(human_captions(arguments.data, "flickr8k", "dev").items())[: arguments.most])
    images = list(
        pipeline.see([*(arguments.data / "flickr8k/images" / r["file_name"] for r in wrong), *sound])
    )
    captions = [*(row["caption"] for row in wrong), *(texts[-1] for texts in sound.values())]
    rows, rewrites = pipeline.edit(images, captions), rewritten(pipeline.generator, images, captions)
    systems = {"careful": [row.caption for row in rows]}
    for least in DOUBTS:
        systems[f"+ EditNet, doubt {least}"] = [
            proposed(*pair, least) for pair in zip(rows, rewrites, strict=True)
        ]
    for least in CONFIDENCES:
        systems[f"--confidence {least}"] = [
            r.caption for r in pipeline.edit(images, captions, confidence=least)
        ]
    first = None
    for name, texts in systems.items():
        right = np.array(list(map(put_right, wrong, texts)), float)
        harmed = np.array(
            [plain(a) != plain(b) for a, b in zip(captions, texts, strict=True)][len(wrong) :], float
        )
        first = first or (right, harmed)
        print(
            f"{name:22} put right {right.mean():.1%}, more by {share(right - first[0])}; "
            f"sound changed {harmed.mean():.1%}, more by {share(harmed - first[1])}",
        )
