"""The one training loop: resumable to the step, on one process or many."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from capmend.errors import CapmendError
from capmend.models.compiling import compiled_steps
from capmend.storage.weights import load_module, save_module
from capmend.support.machine import keep_freed_memory
from capmend.support.progress import meter
from capmend.training.objectives import Loss
from capmend.training.run import Run
from capmend.training.schedule import Schedule
from capmend.training.state import Progress, StageFiles, restore

SAVE_EVERY = 60.0  # seconds


@dataclass(frozen=True)
class Batch:
    items: list[int]
    epoch: int
    rng: np.random.Generator  # seeded for this step, as torch's generator is


@dataclass(frozen=True)
class DevResult:
    """A look at the dev split. The first of `scores` picks the best weights, and higher is better."""

    scores: dict[str, float]
    notes: list[str] = field(default_factory=list)  # sample captions and warnings


def fit(
    name: str,
    module: nn.Module,
    objective: Callable[[Batch], Loss],
    check: Callable[[], DevResult],
    *,
    items: int,
    schedule: Schedule,
    run: Run,
    captions_each: float = 1.0,
    check_first: bool = False,
    after_epoch: Callable[[int], None] | None = None,
) -> None:
    """Train `module` on items 0..`items`-1, and leave it with the weights to keep, in eval mode.

    A finished stage only loads those weights. With `check_first` the starting weights compete too, so
    fine-tuning never ends worse on dev than it began.
    """
    files = StageFiles(run.folder, name)
    module.to(run.device)
    with run.exclusive():
        progress, saved = files.read()
        run.wait()  # everyone has read the state before anyone writes it
        if schedule.epochs and not progress.done:
            stage = Stage(name, module, objective, check, schedule, run, progress)
            if saved:
                restore(saved, module, stage.optimiser)
                run.say(f"{name}: going on from step {progress.step}")
            elif check_first:
                stage.evaluate(0)
            per_step = max(run.processes, round(schedule.batch / captions_each))
            with compiled_steps(module) if run.compile else nullcontext():
                stage.train(items, max(1, items // per_step), after_epoch)
    if progress.done:
        load_module(files.best, module)
    module.eval()


def _groups(module: nn.Module, schedule: Schedule) -> list[dict[str, Any]]:
    """Matrices decay. Word tables, whose rare rows get few gradients, have a rate of their own."""
    tables = {part.weight for part in module.modules() if isinstance(part, nn.Embedding)}
    learnt = [p for p in module.parameters() if p.requires_grad]
    others = [p for p in learnt if p not in tables]
    groups = [
        ([p for p in others if p.ndim > 1], schedule.weight_decay, 1.0),
        ([p for p in others if p.ndim <= 1], 0.0, 1.0),
        ([p for p in learnt if p in tables], 0.0, schedule.word_rate),
    ]
    return [
        {"params": parameters, "weight_decay": decay, "speed": speed}
        for parameters, decay, speed in groups
        if parameters
    ]


class Objective(nn.Module):
    """Makes an objective the forward pass of a module, which is what DistributedDataParallel wraps."""

    def __init__(self, module: nn.Module, objective: Callable[[Batch], Loss]) -> None:
        super().__init__()
        self.module = module
        self.objective = objective

    def forward(self, batch: Batch) -> tuple[torch.Tensor, int]:
        loss = self.objective(batch)
        return loss.total, loss.tokens


@dataclass
class Stage:
    name: str
    module: nn.Module
    objective: Callable[[Batch], Loss]
    check: Callable[[], DevResult]
    schedule: Schedule
    run: Run
    progress: Progress

    def __post_init__(self) -> None:
        module, schedule = self.module, self.schedule
        self.files = StageFiles(self.run.folder, self.name)
        self.forward: nn.Module = Objective(module, self.objective)
        if self.run.processes > 1:
            self.forward = DistributedDataParallel(self.forward, find_unused_parameters=True)
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.AdamW(_groups(module, schedule), lr=schedule.rate, fused=True)
        self.saved_at = time.monotonic()

    def train(self, items: int, batches: int, after_epoch: Callable[[int], None] | None) -> None:
        schedule, run, progress = self.schedule, self.run, self.progress
        keep_freed_memory()
        steps = min(batches, schedule.max_steps or batches)
        total = steps * schedule.epochs
        with meter(self.name, total, shown=run.speaks) as bar:
            bar.n = bar.initial = progress.step
            while not progress.done:
                epoch, first = divmod(progress.step, steps)
                order = np.random.default_rng(run.seed_for(self.name, epoch)).permutation(items)
                self.module.train()
                for batch in np.array_split(order, batches)[first:steps]:
                    if time.monotonic() - self.saved_at > SAVE_EVERY:
                        self.save()
                    rate = schedule.rate_at(progress.step / total, epoch, progress.flat_epochs)
                    self.step(batch[run.rank :: run.processes].tolist(), epoch, rate)
                    bar.update()
                self.evaluate(epoch + 1)
                if after_epoch:
                    after_epoch(epoch + 1)
                patience = schedule.patience or math.inf
                progress.done = progress.step >= total or progress.since_best >= patience
                self.save()

    def step(self, items: list[int], epoch: int, rate: float) -> None:
        schedule, run, progress = self.schedule, self.run, self.progress
        seed = run.seed_for(self.name, progress.step, run.rank)
        torch.manual_seed(seed)
        with run.precision():
            loss, count = self.forward(Batch(items, epoch, np.random.default_rng(seed)))
        tokens = max(run.total(count), 1)
        self.optimiser.zero_grad()
        (loss * (run.processes / tokens)).backward()  # DDP takes the mean over processes
        summed = run.total(loss.item())
        if not math.isfinite(summed):
            raise CapmendError(
                f"{self.name}: the loss is {summed} at step {progress.step}; lower the stage's rate. "
                "The last good checkpoint is kept"
            )
        if schedule.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters, schedule.clip_norm)
        if schedule.clip_value:
            nn.utils.clip_grad_value_(self.parameters, schedule.clip_value)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["speed"]
        self.optimiser.step()
        progress.step += 1
        progress.loss_sum += summed
        progress.tokens += tokens

    def evaluate(self, epoch: int) -> None:
        run, progress = self.run, self.progress
        self.module.eval()
        torch.manual_seed(run.seed_for(self.name, "check"))
        # Dev checks are few, and have shapes of their own, so they are not compiled.
        with torch.no_grad(), torch.compiler.set_stance("force_eager") if run.compile else nullcontext():
            result = run.agree(self.check() if run.main else DevResult({}))
        score = next(iter(result.scores.values()))
        better = progress.best is None or score >= progress.best  # a tie goes to the longer training
        if run.main and (better or self.schedule.keep == "last"):
            save_module(self.files.best, self.module)
        if better:
            progress.best, progress.since_best = score, 0
        else:
            progress.since_best += 1
            progress.flat_epochs += 1
        figures = {"loss": progress.loss_sum / progress.tokens} if progress.tokens else {}
        figures |= {f"dev {key}": float(value) for key, value in result.scores.items()}
        progress.history.append({"epoch": epoch, **figures})
        progress.loss_sum = progress.tokens = 0.0
        shown = ", ".join(f"{key} {value:.3f}" for key, value in figures.items())
        run.say(f"{self.name} epoch {epoch}/{self.schedule.epochs}: {shown}{' (best)' if better else ''}")
        for note in result.notes:
            run.say(f"    {note}")
        if run.main:
            self.log(figures, epoch)

    def log(self, figures: dict[str, float], epoch: int) -> None:
        from tensorboardX import SummaryWriter

        folder = str(self.run.folder / "tensorboard" / self.name)
        with SummaryWriter(folder, filename_suffix=f".{epoch}") as writer:
            for key, value in figures.items():
                writer.add_scalar(key.replace(" ", "/", 1), value, epoch)

    def save(self) -> None:
        now = time.monotonic()
        self.progress.seconds += now - self.saved_at
        self.saved_at = now
        if self.run.main:
            self.files.save(self.progress, self.module, self.optimiser)
