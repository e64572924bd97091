"""What `caption` writes with the vision-language model, and what that costs.

    python -m benchmarks.captioning --data DIR --cache DIR [--split dev] [--photos N] [--pictures DIR] PART...

The parts are pictures (those of `benchmarks.pictures`, to be read beside their captions), long, handing,
gender and speed. The model's drafts and answers are kept in the cache, so a second run only mends.
"""

import argparse
import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.checking import by_photo
from benchmarks.checking_data import RememberingVLM, human_captions, read_rows
from benchmarks.photos import CAPMEND, measure
from benchmarks.quality import table
from capmend import pipeline
from capmend.drafting.prompting import PARAGRAPH
from capmend.text.neutral import FEMALE, GENDERED
from capmend.text.tokenizer import tokenize
from capmend.vlm import Reply

AT_ONCE = 16  # photos, after which the cache is saved
PEER = """
import sys, torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from capmend.vlm import DEFAULT_VLM
from capmend.vlm.files import ModelFiles
request, tokens, *paths = sys.argv[1:]
folder = ModelFiles.find(DEFAULT_VLM).folder
processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
content = [{"type": "image"}, {"type": "text", "text": request}]
prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
for first in range(0, len(paths), 16):
    images = [[Image.open(path).convert("RGB")] for path in paths[first : first + 16]]
    inputs = processor(text=[prompt] * len(images), images=images, return_tensors="pt")
    with torch.inference_mode():
        model.generate(**inputs, max_new_tokens=int(tokens), do_sample=False)
"""


class RememberingWriter(RememberingVLM):
    batch = AT_ONCE

    def look(self, picture):
        """A batch's views are all in use at once."""
        earlier, self.views = self.views, []
        view = super().look(picture)
        self.views += earlier
        return view

    def write(self, views, prompts):
        keys = [
            json.dumps(["write", p.request, p.most_tokens, p.beginning, sorted(p.avoided)]) for p in prompts
        ]
        if new := [i for i, key in enumerate(keys) if key not in views[i].known]:
            replies = self.model.write([views[i].view for i in new], [prompts[i] for i in new])
            for i, reply in zip(new, replies, strict=True):
                views[i].known[keys[i]] = reply
        return [Reply(*view.known[key]) for view, key in zip(views, keys, strict=True)]


class Bench:
    def __init__(self, arguments):
        self.arguments, self.model = arguments, pipeline.load()
        parts = self.model
        self.vlm = vars(parts)["vlm"] = RememberingWriter(parts.vlm, arguments.cache)

    def caption(self, images, **options):
        rows = []
        for start in range(0, len(images), AT_ONCE):
            rows += self.model.caption(images[start : start + AT_ONCE], **options)
            self.vlm.save()
        return rows

    def photos(self, name="coco-6k"):
        split = "val" if (name, self.arguments.split) == ("coco-6k", "dev") else self.arguments.split
        return dict(sorted(human_captions(self.arguments.data, name, split).items())[: self.arguments.photos])

    def pictures(self):
        paths = sorted(self.arguments.pictures.iterdir())
        for path, row in zip(paths, self.caption(paths), strict=True):
            print(f"{path.stem:26}{row.drafter:10}{row.fit:4.2f} {'unsure' * row.unsure:7}{row.caption}")

    def long(self):
        """CHAIR's rule: a class counts once, and is invented if neither labels nor references have it."""
        folder = self.arguments.data / "checking"
        there = {row["file_name"]: set(row["objects"]) for row in read_rows(folder / "coco-objects.jsonl")}
        classes = {name: name for names in there.values() for name in names} | {
            row["caption"][slice(*mention["span"])].lower(): mention["object"]
            for row in read_rows(folder / "long-captions.jsonl")
            for mention in row["mentions"]
        }
        words = "|".join(map(re.escape, sorted(classes, key=len, reverse=True)))
        paths = list(self.photos())
        objects, lengths = [], []
        for path, row in zip(paths, self.caption(paths, style="long"), strict=True):
            before, after = (
                {classes[word] for word in re.findall(rf"\b({words})(?:e?s)?\b", text.lower())}
                for text in (row.draft, row.caption)
            )
            true = there[path.name]
            objects.append(
                (path.name, *map(len, (before - true, after - true, before & true, before & after & true)))
            )
            lengths.append((path.name, len(row.draft.split()), len(row.caption.split())))
            if self.arguments.show:
                print(json.dumps([path.name, row.draft, row.caption, [*before - true], [*before - after]]))
        print("invented before and after, true before and after:", np.sum([row[1:] for row in objects], 0))
        by_photo(
            "long: invented, of the drafts' objects", lambda a, b, c, d: a.sum() / (a + c).sum(), objects
        )
        by_photo("long: invented objects left", lambda a, b, c, d: b.sum() / a.sum(), objects)
        by_photo("long: true objects left", lambda a, b, c, d: d.sum() / c.sum(), objects)
        by_photo("long: words of a draft", lambda before, after: before.mean(), lengths)
        by_photo("long: words of a caption", lambda before, after: after.mean(), lengths)
        by_photo("long: captions of 45 words or more", lambda before, after: np.mean(after >= 45), lengths)

    def handing(self):
        """Only what `--quick` is unsure of can differ."""
        quick = replace(self.model, quick=True)
        for name in ("flickr8k", "coco-6k"):
            photos = self.photos(name)
            paths, before = list(photos), quick.caption(photos)
            unsure = [i for i, row in enumerate(before) if row.unsure]
            changed = dict(zip(unsure, self.caption([paths[i] for i in unsure]), strict=True))
            after = [changed.get(i, row) for i, row in enumerate(before)]
            systems = {"--quick": [row.caption for row in before], "default": [row.caption for row in after]}
            table(name, systems, list(photos.values()))
            handed = [i for i in unsure if after[i].drafter == "vlm"]
            print(f"unsure with --quick: {len(unsure)}; handed over: {len(handed)}")
            for i in handed if self.arguments.show else ():
                print(f"  {paths[i].name}: {before[i].caption} -> {after[i].caption}")

    def gender(self):
        """A gender is wrong if the people who captioned the photo give only the other one."""

        def genders(*texts):
            return {word in FEMALE for text in texts for word in tokenize(text) if word in GENDERED}

        photos = self.photos("flickr8k") | self.photos("coco-6k")
        rows = replace(self.model, quick=True).caption(photos)
        systems = {"draft": [row.draft for row in rows], "caption": [row.caption for row in rows]}
        table("Flickr8k and coco-6k", systems, list(photos.values()))
        counts = []
        for (path, references), row in zip(photos.items(), rows, strict=True):
            true, said = genders(*references), [genders(row.draft), genders(row.caption)]
            wrong = [bool(true and each - true) for each in said]
            counts.append((path.name, *wrong, *(bool(each and each <= true) for each in said)))
        print("wrong before and after, right before and after:", np.sum([row[1:] for row in counts], 0))
        by_photo("gender: wrong ones left", lambda a, b, c, d: b.sum() / a.sum(), counts)
        by_photo("gender: right ones left", lambda a, b, c, d: d.sum() / c.sum(), counts)

    def speed(self):
        """Whole processes. The peer writes as many tokens as capmend's drafts have on average."""
        paths = list(self.photos())
        tokenizer = self.vlm.model.look(next(self.model.see(paths)).picture(None))
        drafts = [row.draft for row in self.caption(paths, style="long", edit=False)]
        tokens = round(np.mean([len(tokenizer.turn("", text)) - len(tokenizer.turn("")) for text in drafts]))
        ours = measure(*CAPMEND, "caption", *paths, "--long")
        peer = measure(sys.executable, "-c", PEER, PARAGRAPH[0], str(tokens), *paths)
        for label, cost in (("capmend caption --long", ours), (f"generate, {tokens} tokens", peer)):
            print(f"{label:28}{cost.seconds / len(paths):6.2f} s a photo of {len(paths)}, {cost.peak:.0f} MB")
        print(f"{peer.seconds / ours.seconds:.2f} times as fast")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["pictures", "long", "handing", "gender", "speed"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--cache", type=Path, required=True, help="where the model's drafts and answers are kept"
    )
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--photos", type=int, help="the first so many; by default, all")
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--show", action="store_true", help="print the captions too")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    bench = Bench(arguments)
    for part in arguments.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
