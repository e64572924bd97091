"""From evidence to odds: how much likelier is it that a change is right than that the sentence was sound?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from capmend.checking.cloze.proposals import EVIDENCE, Kind, Proposal
from capmend.checking.cloze.reading import Reader
from capmend.checking.cloze.relations import SYNONYM
from capmend.checking.cloze.sentence import Change

MEMBERS = 3  # each learns from two of three folds of the dev images, and is calibrated on the third
WIDTH = 48
VISUAL: tuple[Kind, ...] = ("wrong", "invented")  # the kinds on which the encoder's text side has a say
WORTH_A_LOOK = -2.0  # the log-odds from which it is asked
LOOKS = 3  # in one sentence, at most


class Weigher(nn.Module):
    """Corrects the prior of one kind of proposal. Untrained, it changes nothing."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))
        self.hidden = nn.Linear(size, WIDTH)
        self.out = nn.Linear(WIDTH + size, 1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, priors: Tensor, evidence: Tensor) -> Tensor:
        standard = ((evidence - self.mean) / self.deviation).clamp(-5, 5)
        return priors + self.out(torch.cat([torch.tanh(self.hidden(standard)), standard], 1))[:, 0]


class Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(
            nn.ModuleDict({kind: Weigher(size) for kind, size in EVIDENCE.items()}) for _ in range(MEMBERS)
        )

    def weigher(self, member: int, kind: Kind) -> Weigher:
        return self.get_submodule(f"members.{member}.{kind}")  # type: ignore[return-value]

    @torch.inference_mode()
    def weigh(self, proposals: Sequence[Proposal], members: Sequence[int] = range(MEMBERS)) -> np.ndarray:
        """Log-odds, as the mean over `members`."""
        odds = np.zeros(len(proposals))
        for kind in {proposal.kind for proposal in proposals}:
            rows = [i for i, proposal in enumerate(proposals) if proposal.kind == kind]
            priors = torch.tensor([proposals[i].prior for i in rows], dtype=torch.float32)
            evidence = torch.from_numpy(np.stack([proposals[i].evidence for i in rows]))
            odds[rows] = np.mean(
                [self.weigher(member, kind)(priors, evidence).numpy() for member in members], 0
            )
        return odds


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    change: Change
    odds: float


def shortlist(reader: Reader, proposals: Sequence[Proposal], odds: np.ndarray) -> list[Verdict]:
    """The likeliest few changes, best first. Synonyms for one place pool their odds under the best one."""
    verdicts: list[Verdict] = []
    for index in np.argsort(-odds, kind="stable")[:12]:
        new = Verdict(proposals[index].kind, proposals[index].change, float(odds[index]))
        twin = next((i for i, old in enumerate(verdicts) if _alike(reader, old, new)), None)
        if twin is None:
            verdicts.append(new)
        else:
            old = verdicts[twin]
            verdicts[twin] = Verdict(old.kind, old.change, float(np.logaddexp(old.odds, new.odds)))
    verdicts.sort(key=lambda verdict: -verdict.odds)
    return [
        verdict for verdict in verdicts[:LOOKS] if verdict.odds > max(WORTH_A_LOOK, verdicts[0].odds - 2.5)
    ]


def _alike(reader: Reader, one: Verdict, other: Verdict) -> bool:
    if one.kind == other.kind == "wrong" and one.change.first == other.change.first:
        first, second = reader.vocabulary.encode([*one.change.tokens, *other.change.tokens])
        return bool(reader.relations.overlap_with(first, np.array([second]))[0] >= SYNONYM)
    return one.kind == other.kind == "repeated"


def second_look(
    odds: float, kind: Kind, image: np.ndarray, usual: np.ndarray, texts: np.ndarray
) -> np.ndarray:
    """Evidence from unit vectors: the image, the mean training image, and the sentence before and after."""
    step = texts[1] - texts[0]
    length = max(float(np.linalg.norm(step)), 1e-3)
    gain, usual_gain = 100 * float(image @ step), 100 * float(usual @ step)
    return np.array([odds, gain, usual_gain, gain / length / 3, usual_gain / length / 3, kind == "wrong", 1])
