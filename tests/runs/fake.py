"""A model that needs no torch. Its "images" are text files, whose words are what it sees.

`python -m tests.runs.fake ARGS` is capmend with this model. The environment steers it:
FAKE_LOG (a file that gets a line for each load and answer), FAKE_IDENTITY, FAKE_DELAY (seconds a batch),
FAKE_KILL (die by SIGKILL this many calls after loading), FAKE_KILL_AT (die so as this file is replaced) and
FAKE_DISK (the largest file, in bytes).
"""

import itertools
import os
import re
import signal
import string
import sys
import time
from dataclasses import astuple
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from capmend import pipeline
from capmend.cli import main
from capmend.cli.run_options import Loader
from capmend.errors import CapmendError
from capmend.formats import Row
from capmend.results import Alternative, Caption, Checked, Claim, Edit, Edited, Fix

ROOT = Path(__file__).resolve().parents[2]


def log(*lines):
    if path := os.environ.get("FAKE_LOG"):
        with Path(path).open("a") as file:
            file.write("".join(f"{os.getpid()} {line}\n" for line in lines))


class FakeModel:
    def __init__(self, models=None, **options):
        if models:
            raise CapmendError(f"{models[0]} is not a model")
        self.identity = os.environ.get("FAKE_IDENTITY", "one")
        self.imported = options.get("features")
        log("load")
        if calls := os.environ.get("FAKE_KILL"):
            count = itertools.count(int(calls), -1)
            sys.setprofile(lambda *_: next(count) or os.kill(os.getpid(), signal.SIGKILL))
        if name := os.environ.get("FAKE_KILL_AT"):

            def die(event, arguments):
                if event == "os.rename" and Path(arguments[1]).name == name:
                    os.kill(os.getpid(), signal.SIGKILL)

            sys.addaudithook(die)

    def see(self, images):
        for image in images:
            if not self.imported and isinstance(image, Row) and (image := image.image) is None:
                yield CapmendError("the image was not found")
                continue
            text = f"regions of {image.image_id}" if self.imported else image.read_bytes().decode()
            log(f"see {text}")
            letters = np.array([text.count(letter) for letter in string.ascii_lowercase])
            yield (
                CapmendError("not an image")
                if text == "broken"
                else SimpleNamespace(key=text, pooled=letters)
            )

    def fit(self, image, caption):
        """A caption of several things is poor if none of them is seen."""
        return 1.0 if image.key in caption else 0.0 if " and " in caption else 0.5

    def _think(self, images, rules):
        if rules and set(rules.banned) & set(rules.required):
            raise CapmendError("a word is both banned and required")
        if any(image.key == "awkward" for image in images):
            raise CapmendError("no caption keeps the rules")
        time.sleep(float(os.environ.get("FAKE_DELAY", 0)) * bool(images))
        log(*(f"answer {image.key}" for image in images))

    def caption(self, images, *, edit=True, rules=None, n_best=1, beam=None):
        self._think(images, rules)
        return [
            Caption(
                caption=f"{rules.prefix if rules else ''}A {image.key}{'.' * edit}",
                draft=f"A {image.key}",
                alternatives=tuple(Alternative(caption=f"Guess {n}", score=-n / 3) for n in range(n_best)),
            )
            for image in images
        ]

    def check(self, images, captions):
        """Doubts each "yeti", and nothing else. A sentence with "ü" is not in English."""
        self._think(images, None)
        return self._checked(images, captions)

    def _checked(self, images, captions):
        results = []
        for image, caption in zip(images, (text or "" for text in captions), strict=True):
            if "ü" in caption.partition(".")[0]:
                results.append(Checked(caption=caption, doubt=None, note="not checked: not in English"))
                continue
            claims = tuple(
                Claim(
                    span=match.span(),
                    text=match[0],
                    kind="object",
                    doubt=0.9 if yeti else 0.1,
                    doubted=yeti,
                    reasons=("None is there.",) * yeti,
                    fix=Fix(span=match.span(), new=image.key) if yeti else None,
                )
                for match in re.finditer(r"\w{3,}", caption)
                for yeti in [match[0] == "yeti"]
            )
            doubt = max((claim.doubt for claim in claims), default=0.0 if caption else None)
            note = "not checked in part: not in English" if "ü" in caption else None
            results.append(
                Checked(
                    caption=caption,
                    doubt=doubt,
                    claims=claims,
                    note=note if caption else "there is no caption",
                )
            )
        return results

    def edit(self, images, captions, *, mode="careful", confidence=None, passes=1, rules=None, **_):
        """Puts what it sees in place of the first "yeti", so mending twice differs from mending once."""
        self._think(images, rules)
        results = []
        for image, checked in zip(images, self._checked(images, captions), strict=True):
            original, edits = checked.caption, ()
            if not original:
                edits = (Edit(span=(0, 0), old="", new=f"A {image.key}.", confidence=1.0),)
            elif (start := original.find("yeti")) >= 0:
                edits = (Edit(span=(start, start + 4), old="yeti", new=image.key, confidence=2 / 3),)
            results.append(
                Edited(
                    original=original,
                    caption=original.replace("yeti", image.key, 1) or f"A {image.key}.",
                    edits=edits,
                    fit=0.25 if edits else 0.75,
                    flagged=original == "Nonsense.",
                    suggestion=f"A {image.key}." if original == "Nonsense." else None,
                    doubt=checked.doubt,
                    claims=checked.claims,
                    note=checked.note,
                )
            )
        return results


def loader_in_a_worker(*arguments):
    pipeline.load = FakeModel
    return Loader(*arguments)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    from tests.runs import fake  # under its own name, by which Ray's workers can import it

    pipeline.load = fake.FakeModel
    Loader.__reduce__ = lambda loader: (fake.loader_in_a_worker, astuple(loader))
    if size := os.environ.get("FAKE_DISK"):
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), int(size)))
    main()
