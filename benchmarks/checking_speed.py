"""The whole `capmend check` command, beside one plain fp32 pass of the same model in transformers.

    python -m benchmarks.checking_speed --data DIR [--photos 24]

Each test photo comes with one long caption by a model or, with `--detailed`, by a person.
Both sides are whole processes on one thread, with an empty
feature cache, timed by their CPU time. The peer reads each caption beside its photo once, and judges nothing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import capmend
from benchmarks.checking_data import read_rows
from benchmarks.checking_samples import true_long
from capmend.checking.claims import find_claims

PEER = """
import json, sys, torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from capmend.vlm import DEFAULT_VLM
from capmend.vlm.files import ModelFiles
folder = ModelFiles.find(DEFAULT_VLM).folder
processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
for row in map(json.loads, open(sys.argv[1])):
    turns = [
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Describe the image."}]},
        {"role": "assistant", "content": [{"type": "text", "text": row["caption"]}]},
    ]
    image = Image.open(row["file_name"]).convert("RGB")
    with torch.inference_mode():
        model(**processor(text=processor.apply_chat_template(turns), images=[image], return_tensors="pt"))
"""


def measure(label, rows, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "captions.jsonl")
        table.write_text("".join(json.dumps(row) + "\n" for row in rows))
        environment = os.environ | {"OMP_NUM_THREADS": "1", "CAPMEND_FEATURES": str(Path(folder, "features"))}
        command = [sys.executable, *(str(table) if word is None else word for word in arguments)]
        child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, label
    seconds = (usage.ru_utime + usage.ru_stime) / len(rows)
    print(f"{label:44}{seconds:6.2f} s a photo of {len(rows)}, {usage.ru_maxrss / 2**20:.2f} GB", flush=True)
    return seconds


def growth(data):
    """Ten times the words, and ten times the tags, beside an image that is already encoded."""
    scenes = {path: row["caption"] for path, row in true_long(data, "test").items() if row["kind"] == "scene"}
    model, path, words = capmend.load(), next(iter(scenes)), " ".join(scenes.values()).split()
    model.check(path, "A green bus.")
    tags = sorted({claim.thing for claim in find_claims(" ".join(words)).claims} - {""})
    for name, texts in (
        ("words", [" ".join(words[:count]) for count in (100, 1000)]),
        ("tags", [", ".join(tags[:150:step]) for step in (10, 1)]),
    ):
        few, many = (
            timeit.timeit(partial(model.check, path, t), number=1, timer=time.process_time) for t in texts
        )
        print(f"ten times the {name} take {many / few:.1f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--photos", type=int, default=24)
    parser.add_argument("--detailed", action="store_true")
    parser.add_argument("--growth", action="store_true", help=growth.__doc__)
    arguments = parser.parse_args()
    if arguments.growth:
        return growth(arguments.data)
    images = arguments.data.resolve() / "coco-6k" / "images"
    captions = {
        row["file_name"]: row["caption"]
        for row in read_rows(arguments.data / "checking" / "long-captions.jsonl")
        if row["split"] == "test"
    }
    if arguments.detailed:
        captions = {path: row["caption"] for path, row in true_long(arguments.data.resolve(), "test").items()}
    every = [{"file_name": str(images / name), "caption": text} for name, text in sorted(captions.items())]
    rows = every[:: len(every) // arguments.photos][: arguments.photos]
    ours = measure("capmend check", rows, "-m", "capmend", "check", None)
    whole = measure("transformers, the image whole", rows, "-c", PEER, None)
    print(f"check takes {ours / whole:.2f} times as long")


if __name__ == "__main__":
    main()
