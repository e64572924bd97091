"""A model's captions and rewrites, scored as coco-caption scores, with paired 95% intervals.

    python -m benchmarks.quality --data DIR [--model DIR] [--split dev] [PART...]

DIR holds flickr8k, flickr8k-features, coco-6k and editing.
"""

import argparse
import json
import tempfile
from pathlib import Path

import capmend
from benchmarks.flickr8k_features import convert
from benchmarks.scores import evaluate
from capmend.drafting.generator import Request
from capmend.drafting.rewriting import rewrite
from capmend.formats import read_captions
from capmend.metrics.significance import compare, interval, resample
from capmend.text.english import DANGLING
from capmend.text.tokenizer import tokenize


def table(title, systems, references):
    """Each system against the first."""
    print(f"\n{title}, {len(references)} captions, ×100")
    print(f"{'':18} BLEU-1 BLEU-4 ROUGE-L  {'CIDEr':22} {'gain':22} words dangling")
    baseline = None
    for name, captions in systems.items():
        own = evaluate(captions, references)
        scores = {key: 100 * value for key, value in own.corpus.items()}
        cider = "{:.1f} ({:.1f} to {:.1f})".format(scores["CIDEr"], *interval(100 * resample(own)["CIDEr"]))
        gain = ""
        if baseline:
            gap = compare(own, baseline)["CIDEr"]
            gain = f"{100 * gap.difference:+.1f} ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
        baseline = baseline or own
        words = list(map(tokenize, captions))
        length, dangling = (
            sum(map(len, words)) / len(words),
            sum(w[-1] in DANGLING for w in words) / len(words),
        )
        print(
            f"{name:18} {scores['Bleu_1']:6.1f} {scores['Bleu_4']:6.1f} {scores['ROUGE_L']:7.1f}  "
            f"{cider:22} {gain:22} {length:5.1f} {dangling:8.1%}"
        )


def stages(model, arguments):
    """The draft, each editor alone, the paper's fusion, and the model's own.

    All but the draft also pass the rule on gender. `benchmarks.editors` measures an editor without it.
    """
    manifest = model.generator.first.manifest
    model.generator.redrafts = True  # which `caption` skips where it gains nothing
    fusion, own = manifest.fusion, dict(manifest.fusion)
    for name in ("flickr8k", "coco-6k"):
        items = read_captions(arguments.data / name).select(arguments.split).items()
        images = [item.image for item in items]
        systems = {"draft": [result.caption for result in model.caption(images, edit=False)]}
        for label, weights in (
            ("EditNet", {"editnet": 1}),
            ("DCNet", {"dcnet": 1}),
            ("EditNet + DCNet", {"editnet": 1, "dcnet": 1}),
            ("the model's fusion", own),
        ):
            if not weights.keys() <= manifest.decoders.keys():
                continue
            fusion.clear()
            fusion.update(weights)
            systems[label] = [result.caption for result in model.caption(images)]
        table(f"{name} {arguments.split}", systems, [item.captions for item in items])


def rewrites(model, arguments):
    """Other systems' drafts, and captions that contradict their image, against the image's references."""
    items = {item.file_name: item for item in read_captions(arguments.data / "flickr8k").items()}
    for name in ("updown-dev", "contradictions-dev", "smolvlm-test-100"):
        if arguments.split == "dev" and "test" in name:
            continue
        rows = list(map(json.loads, (arguments.data / "editing" / f"{name}.jsonl").read_text().splitlines()))
        own, drafts = [items[row["file_name"]] for row in rows], [row["caption"] for row in rows]
        # What `edit(mode="rewrite")` does, less the fit score, which would take most of the time.
        edited = rewrite(model.generator, list(model.see(own)), drafts, Request(), passes=1)
        systems = {"as given": drafts, "rewritten": [each.text for each in edited]}
        table(name, systems, [item.captions for item in own])


def encoders(model, arguments):
    """What the fast encoder costs, against fp32 features of the same photos."""
    items = read_captions(arguments.data / "flickr8k").select(arguments.split).items()
    with tempfile.TemporaryDirectory() as folder:
        exact = capmend.load(
            arguments.model, features=convert(arguments.data, Path(folder), most=1000).folder
        )
        results = {"fp32": exact.caption(item.file_name for item in items)}
    results["fast"] = model.caption(item.image for item in items)
    systems = {name: [result.caption for result in own] for name, own in results.items()}
    table(f"flickr8k {arguments.split}", systems, [item.captions for item in items])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stages, rewrites, encoders)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    arguments = parser.parse_args()
    loaded = capmend.load(arguments.model, quick=True)
    for name in arguments.parts or parts:
        parts[name](loaded, arguments)
