"""Training steps and beam search at the papers' size, beside the plain transcriptions that the tests hold.

    python -m benchmarks.decoders

Inputs and weights are random. Each row runs in a process of its own, for its peak memory, on one thread
and with the allocator set as `capmend train` sets it.
"""

import argparse
import multiprocessing
import os
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

from capmend.decoding.beam import SearchSettings, beam_search
from capmend.models.build import DecoderSettings, build_decoder
from capmend.models.context import Context
from capmend.support.machine import keep_freed_memory
from capmend.text.vocabulary import END
from capmend.training.objectives import cross_entropy
from tests.plain import procedures
from tests.plain.decoders import transcribe

V, H, A, D, R = 10_000, 1024, 512, 2048, 36  # vocabulary, hidden and embedding, attention, features, regions
TRAIN_IMAGES, CAPTIONS, SEARCH_IMAGES, WORDS = 10, 5, 50, 11
PLAIN_SEARCH_IMAGES = 3  # it takes one image at a time, so a few give its rate


def batch(images):
    """Features, drafts of 8 to 13 words, and references of 8 to 15."""
    torch.manual_seed(0)
    rng = random.Random(0)

    def sentence(longest):
        return [rng.randrange(4, V) for _ in range(rng.randint(8, longest))]

    regions = torch.randn(images, R, D)
    draft = procedures.pad([sentence(13) for _ in range(images)])
    context = Context(regions.mean(1), regions, torch.ones(images, R, dtype=torch.bool), draft=draft)
    return context, [[sentence(15) for _ in range(CAPTIONS)] for _ in range(images)]


def needed_operations(kind):
    """Floating-point operations in the matrix products that a training step cannot do without."""
    context, references = batch(TRAIN_IMAGES)
    captions = TRAIN_IMAGES * CAPTIONS
    tokens = sum(len(ids) + 1 for group in references for ids in group)
    products = tokens * (6 * 4 * H * H + H * A + H * V) - captions * 3 * 4 * H * H  # a first state is zero
    products += TRAIN_IMAGES * (R * H * A + 4 * H * H)
    of_features = TRAIN_IMAGES * R * D * H  # these need no gradient for their input
    if kind == "updown":
        of_features += TRAIN_IMAGES * D * H
    else:
        products += tokens * (D * 4 * H + 8 * H * H + H * A)
        products += int((context.draft > 0).sum()) * (8 * H * H + H * A) - TRAIN_IMAGES * 3 * H * H
        of_features += TRAIN_IMAGES * D * 4 * H
    return 6 * products + 4 * of_features


def seconds(work, repeats):
    """The least process CPU time of `repeats` runs, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times[1:])


def matrix_rate():
    """By the faster of torch and numpy."""
    a, b, out = torch.randn(3, 2048, 2048)
    ways = (lambda: torch.mm(a, b, out=out), lambda: np.matmul(a.numpy(), b.numpy(), out=out.numpy()))
    return 2 * 2048**3 / min(seconds(way, 3) for way in ways)


def training_step(decoder, plain):
    context, references = batch(TRAIN_IMAGES)
    optimiser = torch.optim.Adam(decoder.parameters(), 5e-4, fused=True)

    def step():
        optimiser.zero_grad()
        if plain:
            total, tokens = procedures.cross_entropy(transcribe(decoder, 0.5), context, references)
        else:
            total, tokens = cross_entropy(decoder, context, references)
        (total / tokens).backward()
        torch.nn.utils.clip_grad_norm_(decoder.parameters(), 0.25)
        optimiser.step()

    return step, 1


def search(decoder, plain):
    """No caption ends, so both searches take the same number of steps."""
    decoder.requires_grad_(False).head.output.bias[END] = -50
    context, _ = batch(SEARCH_IMAGES)
    if plain:
        model, images = transcribe(decoder), range(PLAIN_SEARCH_IMAGES)
        return lambda: [procedures.beam_search(model, context, i, 3, WORDS) for i in images], len(images)
    return lambda: beam_search(decoder, context, SearchSettings(beam=3, max_words=WORDS)), SEARCH_IMAGES


def paper_size(kind):
    torch.manual_seed(0)
    return build_decoder(DecoderSettings(kind=kind, hidden=H, embedding=H, attention=A), V, D)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(task, kind, plain, repeats):
    """Seconds and peak MB; for capmend also the matrix rate."""
    keep_freed_memory()
    work, units = task(paper_size(kind), plain)
    taken, peak = seconds(work, repeats) / units, peak_megabytes()
    if plain:
        return taken, peak
    return taken, peak, matrix_rate()


def in_own_process(function, *args):
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=2)
    repeats = parser.parse_args().repeats
    print("| Task | Plain | capmend | Ratio | Plain MB | capmend MB | Of the matrix rate |")
    print("|---|---|---|---|---|---|---|")
    for kind in ("updown", "editnet"):
        for task, name in ((training_step, "training step"), (search, "beam 3, an image")):
            slow, slow_peak = in_own_process(measure, task, kind, True, repeats)
            fast, fast_peak, rate = in_own_process(measure, task, kind, False, repeats)
            share = f"{needed_operations(kind) / fast / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"
            cells = [f"{kind} {name}", f"{slow:.3g} s", f"{fast:.3g} s", f"{slow / fast:.1f}×"]
            cells += [
                f"{slow_peak:.0f}",
                f"{fast_peak:.0f}",
                share if task is training_step else "",
            ]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
