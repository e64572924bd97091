"""Train a table's rows with each seed, and write the table."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from rich.filesize import decimal

from capmend.errors import CapmendError
from capmend.metrics import Evaluation, Evaluator
from capmend.metrics.significance import compare_means
from capmend.models.decoder import Stepper
from capmend.models.ensemble import Ensemble
from capmend.storage.model_folder import fuse
from capmend.support.files import write_text
from capmend.text.english import DANGLING
from capmend.training.control import swapped
from capmend.training.drafts import kept_drafts
from capmend.training.examples import Examples
from capmend.training.experiments.estimate import estimate
from capmend.training.experiments.tables import DRAFT, EDITNET_SHARES, ON_DEV, TABLES, Experiment
from capmend.training.scaling import Size
from capmend.training.stages import DecoderTrainer
from capmend.training.trainer import Trainer, digest

Words = list[list[str]]  # one caption for each image
SCORES = {"Bleu_4": "BLEU-4", "ROUGE_L": "ROUGE-L", "CIDEr": "CIDEr"}
HEADER = ("Row", *SCORES.values(), "Dangling", "Against", "CIDEr gain (95% interval)", "Paper's gain")


@dataclass(frozen=True)
class Study:
    """The tables of one recipe on one data set. Their rows share stages, and go on after a stop."""

    inputs: Trainer  # has the data; each row gets another like it, with the row's recipe
    recipe: str
    settings: Mapping[str, Any]
    seeds: int

    @cached_property
    def size(self) -> Size:
        return Size.of(self.inputs.collection.train.tokens)

    def trainer(self, row: Experiment, seed: int) -> Trainer:
        return replace(self.inputs, recipe=row.recipe(self.recipe, self.size, self.settings, seed))

    def tables(self, names: Sequence[str]) -> Iterator[str]:
        """Every row's recipe is checked, and the cost is stated, before the first is trained."""
        if not self.inputs.collection.test and not set(names) <= set(ON_DEV):
            raise CapmendError("the data set has no test split to report on")
        rows = [(row, seed) for name in names for row in TABLES[name] for seed in range(self.seeds)]
        roles = [(self.trainer(row, seed).recipe, role) for row, seed in rows for role in row.roles]
        seconds, size = estimate(self.trainer(Experiment("plain"), 0), roles)
        self.inputs.run.say(f"From the start, this takes at least {seconds / 3600:.1f} h and {decimal(size)}")
        return map(self._table, names)

    def _table(self, name: str) -> str:
        """The table as Markdown. Its file is written anew after each seed, with the seeds so far."""
        run, rows = self.inputs.run, TABLES[name]
        split = "dev" if name in ON_DEV else "test"
        held_out = getattr(self.inputs.collection, split)
        written: list[dict[str, Words]] = []
        for seed in range(self.seeds):
            written.append({})
            for row in rows:
                run.say(f"\n{name}, seed {seed + 1} of {self.seeds}: {row.name}")
                written[seed][row.name] = self._captions(row, seed, held_out, written[seed])
            title = f"{name}, on {len(held_out)} {split} images, ×100, with {seed + 1} of {self.seeds} seeds"
            text = "\n".join([title, "", *markdown(rows, written, Evaluator(held_out.tokens))])
            if run.main:
                write_text(run.folder.parent / f"{name}.md", text + "\n")
        return text

    def _captions(self, row: Experiment, seed: int, held_out: Examples, earlier: dict[str, Words]) -> Words:
        trainer = self.trainer(row, seed)
        if (given := trainer.given) and row.name == DRAFT:
            found = [given.find(entry.name, entry.image_id) for entry in held_out.entries]
            if not all(found):
                raise CapmendError(f"{given.path} has no draft for {held_out.names[found.index([])]}")
            return found
        drafts = [trainer.vocabulary.encode(words) for words in earlier[row.drafts]] if row.editors else None

        def write() -> Words:
            shown = swapped(drafts) if drafts and row.control == "swapped" else drafts
            written = trainer.split(held_out).write(self._decoder(row, seed, trainer), trainer.search, shown)
            return list(map(trainer.vocabulary.decode, written))

        inputs = digest(held_out.keys, drafts, given and given.captions, trainer.text and trainer.text.groups)
        partner = self._partner(seed) if row.control == "ensemble" else None
        return kept_drafts(trainer.stage("captions", trainer.recipe, row.name, inputs, partner), write)

    def _partner(self, seed: int) -> int:
        """The seed of an ensemble's second captioner. With several seeds, it is trained anyway."""
        return (seed + 1) % max(self.seeds, 2)

    def _decoder(self, row: Experiment, seed: int, trainer: Trainer) -> Stepper:
        if row.control == "ensemble":
            return Ensemble([trainer.captioner, self.trainer(row, self._partner(seed)).captioner])
        if row.control == "longer":  # it goes on from the same weights as EditNet, on EditNet's schedule
            longer = DecoderTrainer(deepcopy(trainer.captioner), trainer.train, trainer.dev, trainer.search)
            schedule = trainer.recipe.editors["editnet"].cross_entropy
            run = trainer.stage("longer", trainer.stages["captioner"].folder.name, schedule)
            longer.cross_entropy("longer", schedule, run)
            return longer.decoder
        if not row.editors:
            return trainer.captioner
        editors = {str(role): trainer.editor(role) for role in row.editors}
        if not row.tuned:
            return fuse(editors, dict.fromkeys(editors, 1.0))

        def fused(share: float) -> Stepper:
            return fuse(editors, {"editnet": share, "dcnet": 1 - share})

        def on_dev(share: float) -> float:
            written = trainer.dev.write(fused(share), trainer.search, trainer.drafts.dev)
            return trainer.dev.evaluate(written).corpus["CIDEr"]

        trained = [
            stage.folder.name for name, stage in trainer.stages.items() if name.startswith(row.editors)
        ]
        run = trainer.stage("tuning", *trained)
        share = kept_drafts(run, lambda: max(EDITNET_SHARES, key=on_dev))
        run.say(f"EditNet's weight is {share}")
        return fused(share)


def markdown(rows: Sequence[Experiment], written: list[dict[str, Words]], evaluator: Evaluator) -> list[str]:
    """Scores are means over the seeds of `written`, and intervals cover both seeds and images."""
    scored = {row.name: [evaluator.evaluate(each[row.name]) for each in written] for row in rows}
    papers = {row.name: row.paper for row in rows}
    lines = [HEADER, ("---",) * len(HEADER)]
    for row in rows:
        scores = [f"{100 * np.mean([each.corpus[key] for each in scored[row.name]]):.1f}" for key in SCORES]
        dangling = np.mean([words[-1] in DANGLING for each in written for words in each[row.name]])
        gain = _gain(scored[row.name], scored[row.against]) if row.against else ""
        theirs = papers.get(row.against or "")
        paper = f"{row.paper - theirs:+.1f}" if row.paper and theirs else ""
        lines.append((row.name, *scores, f"{dangling:.1%}", row.against or "", gain, paper))
    return [f"| {' | '.join(cells)} |" for cells in lines]


def _gain(system: list[Evaluation], baseline: list[Evaluation]) -> str:
    ours, theirs = (100 * np.array([each.per_image["CIDEr"] for each in runs]) for runs in (system, baseline))
    gain = compare_means(ours, theirs)
    seeds = ", ".join(f"{each:+.1f}" for each in (ours - theirs).mean(axis=1))
    return f"{gain.difference:+.1f} ({gain.low:+.1f} to {gain.high:+.1f})" + f"; {seeds}" * (len(ours) > 1)
