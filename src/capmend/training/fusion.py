"""The trained decoders on the dev split, searched as `capmend caption` searches."""

from collections.abc import Mapping
from functools import cached_property

from capmend.decoding.constraints import compile_rules
from capmend.models.decoder import Decoder
from capmend.storage.model_folder import fuse
from capmend.training.recipe import Recipe
from capmend.training.run import Run
from capmend.training.split import Captions, TrainingSplit


class FusionSearch:
    def __init__(self, decoders: dict[str, Decoder], dev: TrainingSplit, recipe: Recipe, run: Run) -> None:
        self.decoders, self.dev, self.recipe, self.run = decoders, dev, recipe, run
        self.rules = compile_rules(None, dev.vocabulary)
        self._edited: dict[frozenset[tuple[str, float]], list[list[int]]] = {}

    @cached_property
    def drafts(self) -> list[list[int]]:
        return self.dev.write(self.decoders["captioner"], self.recipe.search, rules=self.rules)

    def edited(self, weights: Mapping[str, float]) -> list[list[int]]:
        """The drafts after one pass of these decoders."""
        if (key := frozenset(weights.items())) not in self._edited:
            self._edited[key] = self.edit(weights, self.drafts)
        return self._edited[key]

    def edit(self, weights: Mapping[str, float], drafts: Captions) -> list[list[int]]:
        return self.dev.write(
            fuse(self.decoders, dict(weights)), self.recipe.search, drafts, rules=self.rules
        )

    @cached_property
    def fusion(self) -> dict[str, float]:
        """Of the recipe's fusions, the one that edits the drafts best."""
        if not self.recipe.editors:
            return {}
        choices: list[dict[str, float]] = [
            {role: weight for role, weight in weights.items() if weight and role in self.decoders}
            for weights in self.recipe.fusions
        ]
        choices = [weights for weights in choices if weights.keys() & self.recipe.editors]
        choices = choices or [dict.fromkeys(self.recipe.editors, 1.0)]
        return choices[0] if len(choices) == 1 else max(choices, key=self._merit)

    @cached_property
    def redraft(self) -> bool:
        """Whether captioning is to edit its own drafts."""
        if not self.fusion or self.recipe.redraft == "always":
            return bool(self.fusion)
        return self._cider(self.edited(self.fusion)) > self._cider(self.drafts)

    def _cider(self, captions: list[list[int]]) -> float:
        return self.dev.evaluate(captions).corpus["CIDEr"]

    def _merit(self, weights: dict[str, float]) -> float:
        score = self._cider(self.edited(weights))
        self.run.say(f"fusion {weights}: dev CIDEr {100 * score:.1f}")
        return score
