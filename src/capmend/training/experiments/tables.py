"""The rows of the papers' tables, as changes to one recipe, with the CIDEr that the papers print for them."""

from dataclasses import dataclass, field
from typing import Any

from capmend.recall.settings import EVIDENCE, RecallSettings


@dataclass(frozen=True)
class Experiment:
    name: str
    changes: dict[str, Any] = field(default_factory=dict)
    against: str | None = None  # the row that this one is compared with
    paper: float | None = None  # CIDEr on COCO
    editors: tuple[str, ...] = ()  # they edit the latest row that has none, fused equally
    swapped: bool = False  # the control: each image gets another's draft


SG = {"captioner.model.guide": True, "recall.retriever": "matcher"}
RWS = SG | {"captioner.model.slot": True}
SCST = {"captioner.self_critical.epochs": 2}
WR = RWS | SCST | {"captioner.self_critical.recalled_reward": 0.5}
NEAREST = {"recall.retriever": "nearest"}
DEFAULTS = {"recall": RecallSettings().model_dump()}  # whose lexicon also gives the word table its start
DEFAULT_RECALL = RWS | NEAREST | DEFAULTS | {"captioner.model.evidence": EVIDENCE}

BOTH = ("editnet", "dcnet")
PLAIN_DCNET = {"dcnet.mse.epochs": 0}
BLIND = {"editnet.model.visual": False}
UNGATED = {"editnet.model.context_gate": False}
CRITICAL = {f"{role}.self_critical.epochs": 1 for role in BOTH}
AOANET = {"captioner.model.kind": "aoanet"}
# The editors as `auto` makes them.
POINTING = {
    "drafts": {"closest": 3, "repairs": 2, "faults": 1.6, "swapped": 0.8, "guidance": 0.2},
    **{f"{role}.model.pointer": True for role in BOTH},
    **{f"{role}.copying.epochs": 0 for role in BOTH},
    "dcnet.reading.epochs": 1,
    "editnet.from_captioner": True,
    "editnet.cross_entropy.epochs": 4,
}


def _backbones() -> list[Experiment]:
    papers = {"att2in": (119.1, 122.0), "att2all": (121.7, 125.0), "stackcap": (121.1, 126.4)}
    rows = []
    for kind in ("att2in", "att2all", "stackcap", "aoanet"):
        plain, (before, after) = {"captioner.model.kind": kind}, papers.get(kind, (None, None))
        rows += [
            Experiment(kind, plain, paper=before),
            Experiment(f"{kind} +SG+RWS", plain | RWS, kind, after),
        ]
    return rows


TABLES = {
    "recall-gain": [
        Experiment("Up-Down", DEFAULTS),
        Experiment("+SG+RWS, default recall", DEFAULT_RECALL, "Up-Down"),
    ],
    "recall-1": [
        Experiment("Up-Down", paper=113.5),
        Experiment("+SG", SG, "Up-Down", 115.3),
        Experiment("+SG+RWS", RWS, "Up-Down", 116.9),
        Experiment("+SG+RWS, nearest images", RWS | NEAREST, "+SG+RWS"),
        Experiment("Up-Down, SCST", SCST, "Up-Down", 120.1),
        Experiment("+SG, SCST", SG | SCST, "Up-Down, SCST", 127.3),
        Experiment("+SG+RWS, SCST", RWS | SCST, "Up-Down, SCST", 128.3),
        Experiment("+SG+RWS+WR, SCST", WR, "+SG+RWS, SCST", 129.1),
    ],
    "recall-2": _backbones(),
    "edit": [
        Experiment("Draft", paper=118.4),
        Experiment("EditNet +pointer", POINTING, "Draft", 118.0, ("editnet",)),
        Experiment("... on swapped drafts", POINTING, "EditNet +pointer", None, ("editnet",), swapped=True),
        Experiment("DCNet +pointer", POINTING, "Draft", 118.3, ("dcnet",)),
        Experiment("Fused +pointer", POINTING, "Draft", 120.0, BOTH),
        Experiment("Fused +pointer, SCST", POINTING | CRITICAL, "Draft", 128.9, BOTH),
        Experiment("EditNet", {}, "Draft", 118.0, ("editnet",)),
        Experiment("EditNet on swapped drafts", {}, "EditNet", None, ("editnet",), swapped=True),
        Experiment("EditNet +MSE", {"editnet.mse.epochs": 1}, "EditNet", 118.5, ("editnet",)),
        Experiment("DCNet", PLAIN_DCNET, "Draft", 117.1, ("dcnet",)),
        Experiment("DCNet +MSE", {}, "DCNet", 118.3, ("dcnet",)),
        Experiment("Fused", {}, "Draft", 120.0, BOTH),
        Experiment("Fused, SCST", CRITICAL, "Fused", 128.9, BOTH),
        Experiment("EditNet, no visual features", BLIND, "EditNet", 117.5, ("editnet",)),
        Experiment(
            "... nor context gate", BLIND | UNGATED, "EditNet, no visual features", 117.3, ("editnet",)
        ),
        Experiment("Fused, soft SCMA", {"editnet.model.soft_scma": True}, "Fused", 119.2, BOTH),
        Experiment(
            "DCNet, no copying stage", PLAIN_DCNET | {"dcnet.copying.epochs": 0}, "DCNet", None, ("dcnet",)
        ),
        Experiment("AoANet's draft", AOANET, paper=118.4),
        Experiment("Fused on AoANet's draft", {}, "AoANet's draft", 120.0, BOTH),
    ],
    "recall-4": [
        Experiment(f"K = {k}", RWS | {"recall.k": k}, None if k == 5 else "K = 5", paper)
        for k, paper in ((5, 116.7), (1, 115.8), (15, 115.6))
    ],
    "recall-5": [
        Experiment(
            f"λ = {x}",
            WR | {"captioner.self_critical.recalled_reward": x},
            "λ = 0.5" * (x != 0.5) or None,
            paper,
        )
        for x, paper in ((0.5, 128.9), (0.1, 127.5), (0.3, 128.1), (0.7, 127.8), (0.9, 127.3))
    ],
}
ON_DEV = ("recall-4", "recall-5")  # sweeps choose a setting, so they stay off the test split
