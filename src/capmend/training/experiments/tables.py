"""The rows of the papers' tables, as changes to one recipe, with the CIDEr that the papers print for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from capmend.errors import CapmendError
from capmend.recall.settings import EVIDENCE, RecallSettings
from capmend.training.recipe import Recipe, Role, load_recipe
from capmend.training.scaling import Size

DRAFT = "Draft"
# Every row starts without recall, whatever the recipe has, and adds what it names.
PLAIN = {
    "captioner.model": {"guide": False, "slot": False, "evidence": 0},
    "captioner.self_critical.recalled_reward": None,
    "recall.retriever": "nearest",
}
CRITICAL_EPOCHS = {"captioner": 2, "editnet": 1, "dcnet": 1}  # for a recipe that has none of its own


@dataclass(frozen=True)
class Experiment:
    name: str
    changes: dict[str, Any] = field(default_factory=dict)
    against: str | None = None  # the row that this one is compared with
    paper: float | None = None  # CIDEr on COCO
    editors: tuple[Role, ...] = ()  # without any, the captioner writes
    drafts: str = DRAFT  # the row whose captions the editors get
    critical: bool = False  # the row's decoders end with self-critical training
    tuned: bool = False  # the dev split chooses the editors' weights, which are otherwise equal
    control: Literal["swapped", "longer", "ensemble"] | None = None

    @property
    def roles(self) -> tuple[Role, ...]:
        return self.editors or ("captioner",)

    def recipe(self, name: str, size: Size, settings: Mapping[str, Any], seed: int = 0) -> Recipe:
        """`seed` is added to the recipe's own."""
        if self.editors and not load_recipe(name, size, settings).editors.keys() >= set(self.editors):
            raise CapmendError(f"the recipe {name} lacks an editor of the row {self.name!r}")
        whole = load_recipe(name, size, PLAIN, settings, self.changes)
        changes = {"seed": whole.seed + seed}
        for role, part in whole.decoders.items():
            epochs = part.self_critical.epochs or CRITICAL_EPOCHS[role]
            changes[f"{role}.self_critical.epochs"] = epochs if self.critical and role in self.roles else 0
        return load_recipe(name, size, PLAIN, settings, self.changes, changes)


SG = {"captioner.model.guide": True, "recall.retriever": "matcher"}
RWS = SG | {"captioner.model.slot": True}
LAMBDA = "captioner.self_critical.recalled_reward"
NEAREST = {"recall.retriever": "nearest"}
DEFAULTS = {"recall": RecallSettings().model_dump()}  # whose lexicon also gives the word table its start
DEFAULT_RECALL = RWS | NEAREST | DEFAULTS | {"captioner.model.evidence": EVIDENCE}

BOTH: tuple[Role, ...] = ("editnet", "dcnet")
PLAIN_DCNET = {"dcnet.mse.epochs": 0}
MSE = {"editnet.model.mse": True, "editnet.mse.epochs": 1}
BLIND = {"editnet.model.visual": False}
UNGATED = {"editnet.model.context_gate": False}
AOANET = {"captioner.model.kind": "aoanet"}
# The editors as `auto` makes them.
POINTING = {
    "drafts": {"closest": 3, "repairs": 2, "faults": 1.6, "swapped": 0.8, "guidance": 0.2},
    **{f"{role}.model.pointer": True for role in BOTH},
    **{f"{role}.copying.epochs": 0 for role in BOTH},
    "dcnet.reading.epochs": 1,
    "editnet.from_captioner": True,
}
TUNED = "Fused, tuned on dev"
EDITNET_SHARES = (0.5, 0.7, 0.9, 1.0)  # that a tuned row tries; DCNet has the rest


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
    "recall-headline": [Experiment("Up-Down", paper=113.5), Experiment("+SG+RWS", RWS, "Up-Down", 116.9)],
    "recall-1": [
        Experiment("Up-Down", paper=113.5),
        Experiment("+SG", SG, "Up-Down", 115.3),
        Experiment("+SG+RWS", RWS, "Up-Down", 116.9),
        Experiment("+SG+RWS, nearest images", RWS | NEAREST, "+SG+RWS"),
        Experiment("Up-Down, SCST", {}, "Up-Down", 120.1, critical=True),
        Experiment("+SG, SCST", SG, "Up-Down, SCST", 127.3, critical=True),
        Experiment("+SG+RWS, SCST", RWS, "Up-Down, SCST", 128.3, critical=True),
        Experiment("+SG+RWS+WR, SCST", RWS | {LAMBDA: 0.5}, "+SG+RWS, SCST", 129.1, critical=True),
    ],
    "recall-2": _backbones(),
    "edit-gain": [
        Experiment(DRAFT, paper=118.4),
        Experiment("EditNet +pointer", POINTING, DRAFT, 118.0, ("editnet",)),
        Experiment("DCNet +pointer", POINTING, DRAFT, 118.3, ("dcnet",)),
        Experiment("Fused equally", POINTING, DRAFT, 120.0, BOTH),
        Experiment(TUNED, POINTING, DRAFT, 120.0, BOTH, tuned=True),
        Experiment("... on swapped drafts", POINTING, TUNED, None, BOTH, tuned=True, control="swapped"),
        Experiment("Captioner trained longer", {}, TUNED, control="longer"),
        Experiment("Two captioners", {}, TUNED, control="ensemble"),
    ],
    "edit": [
        Experiment(DRAFT, paper=118.4),
        Experiment("EditNet", {}, DRAFT, 118.0, ("editnet",)),
        Experiment("EditNet on swapped drafts", {}, "EditNet", None, ("editnet",), control="swapped"),
        Experiment("EditNet +MSE", MSE, "EditNet", 118.5, ("editnet",)),
        Experiment("DCNet", PLAIN_DCNET, DRAFT, 117.1, ("dcnet",)),
        Experiment("DCNet +MSE", {}, "DCNet", 118.3, ("dcnet",)),
        Experiment("Fused", {}, DRAFT, 120.0, BOTH),
        Experiment("Fused, SCST", {}, "Fused", 128.9, BOTH, critical=True),
        Experiment("EditNet, no visual features", BLIND, "EditNet", 117.5, ("editnet",)),
        Experiment(
            "... nor context gate", BLIND | UNGATED, "EditNet, no visual features", 117.3, ("editnet",)
        ),
        Experiment("Fused, soft SCMA", {"editnet.model.soft_scma": True}, "Fused", 119.2, BOTH),
        Experiment(
            "DCNet, no copying stage", PLAIN_DCNET | {"dcnet.copying.epochs": 0}, "DCNet", None, ("dcnet",)
        ),
        Experiment("AoANet's draft", AOANET, paper=118.4),
        Experiment("Fused on AoANet's draft", {}, "AoANet's draft", 120.0, BOTH, "AoANet's draft"),
    ],
    "recall-4": [
        Experiment(f"K = {k}", RWS | {"recall.k": k}, None if k == 5 else "K = 5", paper)
        for k, paper in ((5, 116.7), (1, 115.8), (15, 115.6))
    ],
    "recall-5": [
        Experiment(f"λ = {x}", RWS | {LAMBDA: x}, None if x == 0.5 else "λ = 0.5", paper, critical=True)
        for x, paper in ((0.5, 128.9), (0.1, 127.5), (0.3, 128.1), (0.7, 127.8), (0.9, 127.3))
    ],
}
ON_DEV = ("recall-4", "recall-5")  # sweeps choose a setting, so they stay off the test split
