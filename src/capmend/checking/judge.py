"""The one judge: from a claim's evidence to the odds that it is false, and that a rival word is right.

It is a small network in which most inputs can count only one way, so that a firmer "yes" never raises a
doubt. Evidence that was not gathered is zero. `python -m benchmarks.judge` fits it.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from capmend.checking.findings import Evidence, Finding

WEIGHTS = Path(__file__).with_name("judge.json")
THRESHOLD = 0.5  # the doubt from which a claim is doubted
DENIAL = 0.03  # the odds that "no people" is false before it is asked; the data have too few denials to fit
SCALE = 2.0  # log-odds up to about this size count in full, and larger ones by their logarithm

AGAINST, EITHER, FOR = 1, 0, -1  # how a larger value counts for the claim
_KINDS = ("object", "attribute", "count", "action", "relation", "text", "colour", "material", "side")
_TRAITS = ("single", "hedged", "introduced", "alive", "transitive", "late", "concrete")
#: Each kind of evidence, in the order in which it is gathered. A stage's own name says that it was reached.
STAGES: dict[str, dict[str, int]] = {
    "claim": dict.fromkeys((*_KINDS, *_TRAITS), EITHER),
    "known": {
        "known": EITHER,
        "common": EITHER,  # how often the model's captions use the word
        "lexicon": FOR,  # the encoder's score for the word alone
        "mention": FOR,  # how much more often than usual captions of such an image use the word
        "support": FOR,  # how much likelier the image makes the word in its place, to the cloze model
        "cloze_margin": AGAINST,  # how much likelier that model finds another word
    },
    "read": {
        "read": EITHER,
        "log_prob": EITHER,  # of the word, to the vision-language model
        "lift": FOR,  # what the image adds to that
        "lift_before": FOR,  # the same for the words on either side
        "lift_after": FOR,
        "lift_others": EITHER,  # and for the sentence's other claims
        "usual": EITHER,  # how predictable these words are with no image, as a model's inventions are
        "usual_sentence": EITHER,
        "margin": AGAINST,  # how much likelier the model finds another word
    },
    "asked": {
        "asked": EITHER,
        "yes": FOR,  # the answer to the claim's question
        "thing": EITHER,  # the answer on whether what it speaks of is there
        "probed": EITHER,
        "probe": FOR,  # the word's log-probability as the answer to an open question
        "probe_margin": AGAINST,
    },
    "compared": {
        "compared": EITHER,
        "rival": EITHER,  # this and the rest are of one rival
        "said": EITHER,  # whether the sentence has that word already
        "suggested": AGAINST,  # its log-probability, summed over the models
        "contrast": AGAINST,  # how far the two words fill the same slots in captions
        "rival_probe": AGAINST,
        "rival_yes": AGAINST,
        "gain_yes": AGAINST,  # each gain is the rival's score less the word's
        "gain_read": AGAINST,
        "gain_lift": AGAINST,
        "gain_cloze": AGAINST,
        "gain_support": AGAINST,
        "gain_lexicon": AGAINST,
    },
}
INPUTS = {name: direction for inputs in STAGES.values() for name, direction in inputs.items()}


def inputs(evidence: Evidence) -> np.ndarray:
    return np.arcsinh(np.array([evidence.get(name, 0.0) for name in INPUTS]) / SCALE) * SCALE


@dataclass(frozen=True, eq=False)
class Judge:
    weights: np.ndarray  # (input, 1 + unit): the first column goes straight to the result
    biases: np.ndarray  # (1 + unit,)
    outputs: np.ndarray  # (unit,), none of them negative

    def odds(self, evidence: Evidence) -> float:
        direct, *units = inputs(evidence) @ self.weights + self.biases
        return math.exp(direct + np.tanh(units) @ self.outputs)

    def weigh(self, findings: Sequence[Finding]) -> None:
        """A claim is true, or false with one of its rivals right, or false in some other way."""
        for finding in findings:
            for rival in finding.rivals:
                rival.odds = self.odds(finding.evidence | rival.evidence)
            finding.odds = self.odds(finding.evidence) + sum(rival.odds for rival in finding.rivals)
            if finding.claim.negated:
                finding.odds = DENIAL * math.exp(-finding.evidence.get("yes", 0.0))


@cache
def default_judge() -> Judge:
    stored = json.loads(WEIGHTS.read_bytes())
    weights = [stored["weights"][name] for name in INPUTS]
    return Judge(np.array(weights), np.array(stored["biases"]), np.array(stored["outputs"]))
