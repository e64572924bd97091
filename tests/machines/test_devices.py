from copy import deepcopy
from functools import partial

import pytest
import torch
from torch.nn.utils import clip_grad

import capmend
from capmend import CapmendError
from capmend.models import compiling
from capmend.models.build import DecoderSettings, build_decoder
from capmend.models.compiling import compiled_steps
from capmend.models.context import Context
from capmend.support.machine import pick_device
from capmend.training.loop import DevResult, fit
from capmend.training.objectives import cross_entropy
from capmend.training.run import Run
from capmend.training.schedule import Schedule
from capmend.vision.encoder import Encoder
from tests.machines.fake_device import DEVICE, FakeDevice


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for name in ("_has_foreach_support", "_device_has_foreach_support"):  # torch asks these below the mode
        monkeypatch.setattr(clip_grad, name, lambda *_, **__: False)


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.cat([x[:1].exp(), torch.ones(2)]),
        lambda x: torch.ones(2)[x.long()],
        lambda x: x.numpy(),
        lambda x: x.double(),
        lambda x: torch.nn.Linear(2, 2)(x),
    ],
)
def test_the_fake_device_refuses_what_a_real_one_does(fault):
    with FakeDevice():
        x = torch.ones(2, device=DEVICE)
        fault(x.cpu())
        with pytest.raises((RuntimeError, TypeError), match="device"):
            fault(x)


def test_every_stage_trains_and_the_model_runs_on_another_device(flickr, tmp_path, mac):
    brief = {"epochs": 1, "max_steps": 1, "batch": 10, "clip_value": 1}
    stages = ["captioner.cross_entropy", "captioner.self_critical", "editnet.cross_entropy"]
    stages += ["editnet.self_critical", "dcnet.copying", "dcnet.cross_entropy", "dcnet.mse"]
    settings = dict.fromkeys([*stages, "matcher.schedule", "careful.schedule"], brief)
    settings |= {"recall.retriever": "matcher", "matcher.embedding": 8, "matcher.hidden": 8}
    settings |= {"careful.faults": 20, "search.max_words": 4, "text.max_words": 6, "text.min_count": 9}
    settings |= {"captioner.self_critical.recalled_reward": 0.5, "fusions": [{"editnet": 1, "dcnet": 1}]}
    name = (flickr.data / "Flickr_8k.devImages.txt").read_text().split()[0]

    def answers(device):
        model = capmend.load(tmp_path, features=flickr.store, device=device)
        rules = capmend.Rules(required="dog")
        rows = model.caption(name, rules=rules, n_best=2, explain=True)
        rows += model.edit(name, "A cat with Anna.", mode="rewrite")
        return [row.caption for row in rows]

    with FakeDevice() as device:
        capmend.train(
            flickr.data, tmp_path, features=flickr.store, recipe="tiny", settings=settings, device="mps"
        )
        trained = device.operations
        on_device = answers("mps")
    assert 0 < trained < device.operations
    assert on_device == answers("cpu")


@pytest.mark.parametrize("kind", ["att2in", "att2all", "stackcap", "aoanet"])
def test_the_other_captioners_give_the_same_loss_on_another_device(kind):
    decoder = small_decoder(kind)
    with FakeDevice():
        on_device = loss(deepcopy(decoder).to(DEVICE), DEVICE)
        on_device.total.backward()
    assert on_device.total.item() == pytest.approx(loss(decoder).total.item(), rel=1e-5)


def test_auto_keeps_a_mac_on_the_cpu_and_an_absent_device_is_named(mac):
    assert (pick_device("auto").type, pick_device("mps").type) == ("cpu", "mps")
    for name in ("cuda", "mps:1", "cpu:x", "tpu", ""):
        with pytest.raises(CapmendError, match="choose from auto, mps, cpu"):
            pick_device(name)


def test_bf16_features_have_a_store_of_their_own(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    fp32, bf16 = Encoder(fast=False).fingerprint, Encoder(device="cuda:0").fingerprint
    assert len({fp32.digest, bf16.digest, Encoder().fingerprint.digest}) == 3
    assert Encoder(device="cuda:0", fast=False).fingerprint == fp32
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    assert Encoder(device="cuda:0").fingerprint == fp32


def small_decoder(kind="updown"):
    torch.manual_seed(0)
    settings = DecoderSettings(kind=kind, hidden=8, embedding=6, attention=4, dropout=0, heads=2, layers=1)
    return build_decoder(settings, 12, 5)


def loss(decoder, device="cpu"):
    regions = torch.linspace(-1, 1, 45, device=device).view(3, 3, 5)
    context = Context(regions.mean(1), regions, torch.ones(3, 3, dtype=torch.bool, device=device))
    return cross_entropy(decoder, context, [[[4, 5]], [[6, 7]], [[8, 9]]])


def gradients(decoder):
    return torch.autograd.grad(loss(decoder).total, list(decoder.parameters()), allow_unused=True)


@pytest.mark.parametrize("trouble", [None, "compiler", "limit"])
def test_compiled_steps_change_nothing_even_where_compiling_fails(trouble, monkeypatch):
    def backend(graph, _):
        graphs.append(graph)
        if trouble == "compiler":
            raise RuntimeError("Cannot find a working triton installation")
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    monkeypatch.setattr(compiling, "RECOMPILE_LIMIT", 1 if trouble == "limit" else 32)
    decoder, graphs = small_decoder(), []
    before = gradients(decoder)
    with compiled_steps(decoder):
        torch.testing.assert_close([gradients(decoder), gradients(decoder)], [before, before])
    assert graphs


def test_a_copy_made_after_a_compiled_stage_gets_its_own_gradients(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda step, **_: lambda *inputs: step(*inputs))
    decoder, run = small_decoder(), Run(tmp_path, quiet=True, compile=True)
    options = {"items": 3, "schedule": Schedule(epochs=1), "run": run}
    fit("captioner", decoder, lambda _: loss(decoder), lambda: DevResult({"score": 0}), **options)
    torch.testing.assert_close(gradients(deepcopy(decoder).train()), gradients(decoder))
