"""What a run ends with: dev scores beside a baseline, sample captions, and learning curves."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from capmend.metrics import Evaluation, Frequencies, consensus
from capmend.metrics.significance import compare
from capmend.support.files import atomic_write, write_text
from capmend.text.punctuation import punctuate
from capmend.text.tokenizer import detokenize
from capmend.text.vocabulary import Vocabulary
from capmend.training.control import control, ignores_draft
from capmend.training.split import TrainingSplit
from capmend.training.state import StageFiles
from capmend.training.trainer import Trainer

NEIGHBOURS = 12
SAMPLES = 5
BASELINE = "neighbours' consensus"
COLUMNS = {"Bleu_1": "BLEU-1", "Bleu_4": "BLEU-4", "ROUGE_L": "ROUGE-L", "CIDEr": "CIDEr"}


def consensus_captions(train: TrainingSplit, held_out: TrainingSplit) -> list[list[str]]:
    """For each image, the caption of its nearest training images that agrees most with the rest of them."""
    every_word = Vocabulary.count((words for captions in train.examples.tokens for words in captions), 1)
    references = train.examples.references(every_word)
    frequencies, locate = Frequencies(references), train.recaller.retriever.locate
    chosen = []
    for units in held_out.found.units[:, :NEIGHBOURS].tolist():
        captions = [ids for entry, part in map(locate, units) for ids in references[entry][part]]
        chosen.append(every_word.decode(captions[consensus(captions, frequencies)]))
    return chosen


def systems(trainer: Trainer) -> dict[str, list[list[str]]]:
    """Each system's words for each dev image."""
    fusion_search = trainer.fusion_search
    written = {"draft": fusion_search.drafts}
    for role in trainer.recipe.editors:
        written[role] = fusion_search.edited({role: 1.0})
    if fusion_search.fusion:
        written["fused"] = fusion_search.edited(fusion_search.fusion)
    words = {name: [trainer.vocabulary.decode(ids) for ids in captions] for name, captions in written.items()}
    return {BASELINE: consensus_captions(trainer.train, trainer.dev), **words}


def report(trainer: Trainer, folder: Path) -> dict[str, dict[str, float]]:
    """Say the report, and write it to report.txt, report.json and curves.png."""
    dev = trainer.dev
    captions = systems(trainer)
    evaluations = {name: dev.evaluator.evaluate(words) for name, words in captions.items()}
    lines = [f"Dev scores on {len(dev)} images, ×100:", *_table(evaluations)]
    model = trainer.model
    if model.manifest.fusion and not model.manifest.redraft:
        lines += ["The editors did not improve on the drafts, so `caption` gives the drafts."]
    if trainer.recipe.trial:
        lines += ["This recipe only tries the stages, so these scores mean nothing."]
    figures = _controls(trainer, lines)
    samples = ["", "Samples:"]  # printed but not stored, since people share model folders
    final = captions["fused" if model.manifest.redraft else "draft"]
    for i in np.unique(np.linspace(0, len(dev) - 1, SAMPLES, dtype=int)):
        text = detokenize(model.spellings.get(word, word) for word in final[i])
        samples += [
            f"  {dev.examples.names[i]}: {punctuate(text, model.marks)}",
            f"    yours: {dev.examples.captions[i][0]}",
        ]
    histories = {
        name: history
        for name, run in trainer.stages.items()
        for path in sorted(run.folder.glob("*.state.safetensors"))
        if (history := StageFiles(run.folder, path.name.partition(".")[0]).read()[0].history)
    }
    scores = {name: evaluation.corpus for name, evaluation in evaluations.items()}
    write_text(folder / "report.txt", "\n".join(lines) + "\n")
    stored = {"version": 1, "dev": scores, "control": figures, "stages": histories}
    write_text(folder / "report.json", json.dumps(stored, indent=1))
    _draw(histories, 100 * scores[BASELINE]["CIDEr"], folder / "curves.png")
    trainer.run.say(
        "\n".join(["", *lines, *samples, "", f"The model is in {folder}, with curves in curves.png."])
    )
    return scores


def _table(evaluations: dict[str, Evaluation]) -> list[str]:
    lines = [
        f"  {'':22}" + "".join(f"{name:>9}" for name in COLUMNS.values()) + "  CIDEr gain (95% interval)"
    ]
    for name, evaluation in evaluations.items():
        line = f"  {name:22}" + "".join(f"{100 * evaluation.corpus[key]:9.1f}" for key in COLUMNS)
        if name != BASELINE:
            gain = compare(evaluation, evaluations[BASELINE])["CIDEr"]
            line += f"  {100 * gain.difference:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
        lines.append(line)
    return lines


def _controls(trainer: Trainer, lines: list[str]) -> dict[str, dict[str, float]]:
    """Each editor's figures, which are also added to `lines`."""
    search, figures = trainer.fusion_search, {}
    if trainer.recipe.editors:
        lines += ["", "Given another image's draft, and given one of your captions:"]
    for role in map(str, trainer.recipe.editors):
        edit = partial(search.edit, {role: 1.0})
        each = figures[role] = control(edit, trainer.dev, search.drafts, search.edited({role: 1.0}))
        lines.append(
            f"  {role}: CIDEr {100 * each['swapped CIDEr']:.1f}, with {each['unmoved']:.0%} of its outputs "
            f"unchanged; it keeps {each['kept']:.0%} of your content words"
        )
        if ignores_draft(each):
            lines.append(f"warning: {role} ignores its draft, so any gain of its is a second captioner's")
    return figures


def _draw(histories: dict[str, list[dict[str, float]]], baseline: float, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = dict(zip(("loss", "dev CIDEr"), figure.subplots(1, 2), strict=True))
    for key, axes in panels.items():
        for i, (name, history) in enumerate(histories.items()):
            if points := [(entry["epoch"], entry[key]) for entry in history if key in entry]:
                axes.plot(*zip(*points, strict=True), marker="o", markersize=3, label=name, color=f"C{i}")
        axes.set(xlabel="epoch of the stage", title="training loss" if key == "loss" else key)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels["dev CIDEr"].axhline(baseline, color="grey", linestyle="--", label=BASELINE)
    for axes in panels.values():
        if axes.lines:
            axes.legend(frameon=False, fontsize="small")
    with atomic_write(path) as temporary:
        figure.savefig(temporary, format="png", dpi=110)
