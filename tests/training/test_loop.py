import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from capmend import CapmendError
from capmend.models.build import DecoderSettings, build_decoder
from capmend.models.context import Context
from capmend.storage.weights import load_tensors, save_tensors
from capmend.training import loop
from capmend.training.loop import DevResult, fit
from capmend.training.objectives import Loss, cross_entropy
from capmend.training.run import Run, process_group
from capmend.training.schedule import Schedule
from capmend.training.state import StageFiles


class Stop(Exception):
    pass


def train_line(folder, *, scores=None, stop_at=None, poison_at=None, **schedule):
    """Returns the trained module, the steps that it took, and its weights at each check."""
    torch.manual_seed(0)
    module = nn.Sequential(nn.Dropout(0.3), nn.Linear(4, 1))
    x, steps, checked = torch.randn(40, 4), [], []

    def objective(batch):
        if len(steps) == stop_at:
            raise Stop
        steps.append(batch.items)
        error = module(x[batch.items])[:, 0] - x[batch.items].sum(1) + batch.rng.normal()
        return Loss(error.square().sum() * (torch.nan if len(steps) == poison_at else 1), len(batch.items))

    def check():
        checked.append(module[1].weight.clone())
        return DevResult({"score": scores.pop(0) if scores else -(module[1].weight - 1).abs().sum().item()})

    schedule = Schedule(**{"epochs": 4, "batch": 8, "rate": 0.1} | schedule)
    fit("line", module, objective, check, items=40, schedule=schedule, run=Run(folder, quiet=True))
    return module, steps, checked


@pytest.mark.parametrize("stop_at", [1, 5, 7, 19])
@pytest.mark.parametrize("shape", ["cycle", "plateau"])
def test_a_stopped_run_goes_on_to_the_very_same_result(tmp_path, monkeypatch, stop_at, shape):
    monkeypatch.setattr(loop, "SAVE_EVERY", 0)
    whole, steps, _ = train_line(tmp_path / "whole", shape=shape)
    with pytest.raises(Stop):
        train_line(tmp_path / "stopped", stop_at=stop_at, shape=shape)
    resumed, rest, _ = train_line(tmp_path / "stopped", shape=shape)
    assert rest == steps[stop_at:]
    assert torch.equal(resumed[1].weight, whole[1].weight)
    histories = [StageFiles(tmp_path / name, "line").read()[0].history for name in ("whole", "stopped")]
    assert histories[0] == histories[1]
    assert train_line(tmp_path / "stopped", shape=shape)[1] == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_is_mapped_while_a_resumed_run_replaces_it(tmp_path, monkeypatch):
    """Windows refuses to replace a file that is mapped."""
    monkeypatch.setattr(loop, "SAVE_EVERY", 0)
    with pytest.raises(Stop):
        train_line(tmp_path, stop_at=7)
    mapped, save = [], StageFiles.save

    def watched(*arguments):
        mapped.append(str(tmp_path) in Path("/proc/self/maps").read_text())
        save(*arguments)

    monkeypatch.setattr(StageFiles, "save", watched)
    train_line(tmp_path)
    assert set(mapped) == {False}


def test_the_best_epoch_is_kept_across_a_stop_and_patience_ends_the_stage(tmp_path):
    *_, checked = train_line(tmp_path / "whole", scores=[1, 3, 2, 2], epochs=9, patience=2)
    assert len(checked) == 4
    with pytest.raises(Stop):
        train_line(tmp_path / "stopped", scores=[1, 3], stop_at=12, epochs=9, patience=2)
    module, *_ = train_line(tmp_path / "stopped", scores=[2, 2], epochs=9, patience=2)
    assert torch.equal(module[1].weight, checked[1])


def test_the_last_epoch_is_kept_where_the_schedule_says(tmp_path):
    module, *_, checked = train_line(tmp_path, scores=[1, 3, 2], epochs=3, keep="last")
    assert torch.equal(module[1].weight, checked[2])
    assert not torch.equal(checked[1], checked[2])


def test_a_nan_loss_stops_the_run_and_leaves_the_last_good_checkpoint(tmp_path):
    with pytest.raises(CapmendError, match="the loss is nan at step 6"):
        train_line(tmp_path, poison_at=7)
    progress, tensors = StageFiles(tmp_path, "line").read()
    assert progress.step == 5
    assert all(tensor.isfinite().all() for tensor in tensors.values())
    assert list((tmp_path / "tensorboard").rglob("events.out.tfevents.*"))


def save_gradients(folder):
    """One step of each of two decoders, on captions of uneven length, under however many processes."""
    for kind in ("updown", "editnet"):
        torch.manual_seed(0)
        settings = DecoderSettings(
            kind=kind,
            hidden=8,
            embedding=6,
            attention=4,
            dropout=0,
            guide=True,
            slot=True,
            mse=kind == "editnet",
        )
        decoder, regions = build_decoder(settings, 12, 5), torch.randn(7, 3, 5)
        references = [[torch.randint(4, 12, (1 + i,)).tolist()] * (1 + i % 3) for i in range(7)]
        words = torch.stack([4 + torch.randperm(8)[:3] for _ in range(7)])

        def objective(batch, decoder=decoder, regions=regions, references=references, words=words):
            items = batch.items
            mask = torch.ones(len(items), 3, dtype=torch.bool)
            context = Context(regions[items].mean(1), regions[items], mask, words[items], draft=words[items])
            return cross_entropy(decoder, context, [references[i] for i in items])

        run, schedule = Run(folder, quiet=True), Schedule(epochs=1, batch=7)
        fit(kind, decoder, objective, lambda: DevResult({"score": 0}), items=7, schedule=schedule, run=run)
        if run.main:
            gradients = {name: p.grad for name, p in decoder.named_parameters() if p.grad is not None}
            save_tensors(folder / f"{kind}.gradients", gradients)


def test_two_processes_get_the_gradients_of_one(tmp_path):
    save_gradients(tmp_path / "one")
    launcher = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--local-addr=127.0.0.1",
    ]
    command = [sys.executable, "-m", *launcher, "--rdzv-endpoint=127.0.0.1:0", __file__, tmp_path / "two"]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    for kind in ("updown", "editnet"):
        one, two = (load_tensors(tmp_path / name / f"{kind}.gradients")[0] for name in ("one", "two"))
        assert any(gradient.abs().max() > 1e-3 for gradient in one.values())
        torch.testing.assert_close(two, one, atol=1e-6, rtol=1e-4)


if __name__ == "__main__":
    with process_group(torch.device("cpu")):
        save_gradients(Path(sys.argv[1]))
