"""Photos to captions: speed beside SmolVLM, start-up, and memory as the photos grow in number.

    python -m benchmarks.photos --photos DIR [PART...]

Everything runs on one thread, in a process of its own, and is timed in CPU seconds. Needs a POSIX system.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from capmend.formats import find_images

CAPMEND = (sys.executable, "-m", "capmend")
SMOLVLM = """
import sys, time, torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

name = "HuggingFaceTB/SmolVLM-256M-Instruct"
processor = AutoProcessor.from_pretrained(name, backend="pil")
processor.image_processor.do_image_splitting = False
processor.tokenizer.padding_side = "left"
model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32).eval()
content = [{"type": "image"}, {"type": "text", "text": "Write a one-sentence caption for this image."}]
prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)

def caption(paths, tokens):
    images = [[Image.open(path).convert("RGB")] for path in paths]
    inputs = processor(text=[prompt] * len(paths), images=images, return_tensors="pt", padding=True)
    with torch.inference_mode():
        model.generate(**inputs, max_new_tokens=tokens, do_sample=False)

paths = sys.argv[1:]
caption(paths[:1], 2)
start = time.process_time()
for first in range(0, len(paths), 10):
    caption(paths[first : first + 10], 30)
print(time.process_time() - start)
"""
LOAD_ONLY = "import capmend; capmend.load().extractor.encoder.tower"


@dataclass
class Cost:
    seconds: float
    wall: float
    megabytes: list[float]  # resident, once a second
    peak: float
    output: str


def measure(*command, store=None):
    """Features and finished rows start empty, unless `store` names a folder that has some."""
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as output:
        environment = os.environ | {"OMP_NUM_THREADS": "1", "CAPMEND_FEATURES": str(store or empty)}
        start, resident = time.perf_counter(), {}
        process = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.DEVNULL)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if (second := int(time.perf_counter() - start)) not in resident:
                resident[second] = process.memory_info().rss / 1e6
            time.sleep(0.005 if second < 10 else 0.2)
        wall, (_, status, usage) = time.perf_counter() - start, ended
        if status:
            sys.exit(f"failed: {' '.join(map(str, command))[:200]}")
        output.seek(0)
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Cost(usage.ru_utime + usage.ru_stime, wall, list(resident.values()), peak, output.read())


def speed(photos, arguments):
    """capmend's whole command against SmolVLM's warm batches, whose loading is not counted."""
    measure(*CAPMEND, "caption", photos[0])  # the first run ever downloads and converts the encoder
    ours, peer = photos[: arguments.count], photos[: arguments.peer_count]
    smolvlm = measure(sys.executable, "-c", SMOLVLM, *peer)
    each = float(smolvlm.output) / len(peer)
    print(f"SmolVLM, {len(peer)} photos: {each:.2f} s a photo, peak {smolvlm.peak:.0f} MB")
    for label, own, options in (
        ("capmend", ours, ()),
        ("capmend --exact", ours[: arguments.exact_count], ("--exact",)),
    ):
        if own:
            cost = measure(*CAPMEND, "caption", *own, *options)
            ratio = each * len(own) / cost.seconds
            speed = f"{cost.seconds / len(own):.3f} s a photo, {ratio:.1f}×"
            print(f"{label}, {len(own)} photos: {speed}, peak {cost.peak:.0f} MB")


def start(photos, arguments):
    for label, command in (
        ("capmend --help", (*CAPMEND, "--help")),
        ("import torch", (sys.executable, "-c", "import torch")),
        ("imports and weights", (sys.executable, "-c", LOAD_ONLY)),
        ("one photo", (*CAPMEND, "caption", photos[0])),
    ):
        cost = min((measure(*command) for _ in range(3)), key=lambda cost: cost.wall)
        print(f"{label}: {cost.seconds:.2f} CPU s, {cost.wall:.2f} s, peak {cost.peak:.0f} MB")


def growth(photos, arguments):
    """A tenth of the photos, then all of them."""
    for own in (photos[: len(photos) // 10], photos):
        with tempfile.TemporaryDirectory() as folder:
            for i, photo in enumerate(own):
                Path(folder, f"{i}{photo.suffix}").symlink_to(photo.resolve())
            cost = measure(*CAPMEND, "caption", folder, "-o", f"{folder}/out.jsonl", store=arguments.store)
        fifths = ", ".join(f"{cost.megabytes[len(cost.megabytes) * i // 5]:.0f}" for i in range(1, 5))
        print(f"{len(own)} photos: {cost.seconds:.0f} s, peak {cost.peak:.0f} MB; at each fifth {fifths} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, start, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--exact-count", type=int, default=200)
    parser.add_argument("--peer-count", type=int, default=20)
    parser.add_argument("--store", type=Path, help="for growth: a feature cache, to spare the encoding")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](find_images(arguments.photos), arguments)
