"""What the dev split chooses once the decoders are trained: the search's penalties, and the fusion."""

from collections.abc import Mapping
from functools import cache, cached_property

from capmend.decoding.beam import SearchSettings
from capmend.decoding.constraints import compile_rules
from capmend.models.decoder import Decoder
from capmend.storage.model_folder import fuse
from capmend.training.recipe import Recipe
from capmend.training.run import Run
from capmend.training.split import Captions, TrainingSplit

# The dev CIDEr, ×100, that an unusual penalty or a pass of the editors must add. Two similar systems'
# paired interval on 1,000 images is about this wide on each side.
LEAST_GAIN = 1.0


class FusionSearch:
    """It searches as `capmend caption` does."""

    def __init__(self, decoders: dict[str, Decoder], dev: TrainingSplit, recipe: Recipe, run: Run) -> None:
        self.decoders, self.dev, self.recipe, self.run = decoders, dev, recipe, run
        self.rules = compile_rules(None, dev.vocabulary)
        captioner = decoders["captioner"]
        self._draft = cache(lambda search: dev.write(captioner, search, rules=self.rules))
        self._edited = cache(lambda weights: self.edit(dict(weights), self.drafts))

    @cached_property
    def search(self) -> SearchSettings:
        """One penalty at a time leaves its usual value, if another gives clearly better drafts."""
        tune: Mapping = self.recipe.tune
        search = self.recipe.search.model_copy(update={key: values[0] for key, values in tune.items()})
        for key, values in tune.items():
            choices = [search.model_copy(update={key: value}) for value in values]
            scores = {each: self._merit(self._draft(each), f"{key} {getattr(each, key)}") for each in choices}
            search = max(choices, key=lambda each: scores[each] + LEAST_GAIN * (each == choices[0]))
        return search

    @property
    def drafts(self) -> list[list[int]]:
        return self._draft(self.search)

    def edited(self, weights: Mapping[str, float]) -> list[list[int]]:
        """The drafts after one pass of these decoders."""
        return self._edited(tuple(weights.items()))

    def edit(self, weights: Mapping[str, float], drafts: Captions) -> list[list[int]]:
        return self.dev.write(fuse(self.decoders, dict(weights)), self.search, drafts, rules=self.rules)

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
        return max(choices, key=lambda weights: self._merit(self.edited(weights), f"fusion {weights}"))

    @cached_property
    def redraft(self) -> bool:
        """Whether captioning is to edit its own drafts."""
        if not self.fusion or self.recipe.redraft == "always":
            return bool(self.fusion)
        return (
            self._merit(self.edited(self.fusion), "edited") > self._merit(self.drafts, "drafts") + LEAST_GAIN
        )

    def _merit(self, captions: Captions, name: str) -> float:
        score = 100 * self.dev.evaluate(captions).corpus["CIDEr"]
        self.run.say(f"{name}: dev CIDEr {score:.1f}")
        return score
