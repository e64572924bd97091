"""METEOR 1.5 and SPICE 1.0, run through the official jars that the `pycocoevalcap` package holds.

Captions arrive tokenized and joined by spaces. Every failure is a `CapmendError`. Nothing is downloaded, and
nothing is written beside the jars.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import TracebackType

from capmend.errors import CapmendError

CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
NEWEST_JAVA_FOR_SPICE = 14  # it writes its results with the JavaScript engine that Java 15 removed

# Left to the user's locale, METEOR writes "0,5" and then fails to read it back.
_JAVA_OPTIONS = (
    "-Dfile.encoding=UTF-8",
    *(f"-Duser.language{use}=en" for use in ("", ".format")),
    *(f"-Duser.country{use}=US" for use in ("", ".format")),
)
_NO_JAVA = "Java (on PATH, or under JAVA_HOME)"
_NO_JARS = "its jar (pip install 'capmend[java]')"


def find_java() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")


def find_jar(relative: str) -> Path | None:
    spec = find_spec("pycocoevalcap")
    folders = (spec and spec.submodule_search_locations) or ()
    return next((jar for folder in folders if (jar := Path(folder, relative)).is_file()), None)


def _cause(log: bytes) -> str:
    """The line of Java's output that most likely says what went wrong."""
    lines = [line.strip() for line in log.decode(errors="replace").splitlines() if line.strip()]
    return next(
        (line for line in lines if re.search("Error|Exception", line)), lines[-1] if lines else "no message"
    )


class Meteor:
    """One METEOR process, which takes some seconds to start and then scores any number of systems."""

    def __init__(self) -> None:
        java, jar = find_java(), find_jar("meteor/meteor-1.5.jar")
        if not (java and jar):
            missing = [what for what, found in ((_NO_JAVA, java), (_NO_JARS, jar)) if not found]
            raise CapmendError(f"METEOR needs {' and '.join(missing)}")
        # METEOR would look for its table by a URL, which fails in a path with a space.
        arguments = ["-", "-", "-stdio", "-l", "en", "-norm", "-a", "data/paraphrase-en.gz"]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        try:
            self._process = subprocess.Popen(
                [java, "-Xmx2G", "-XX:+UseSerialGC", *_JAVA_OPTIONS, "-jar", jar.name, *arguments],
                cwd=jar.parent,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
        except OSError as error:
            self._log.close()
            raise CapmendError(f"METEOR could not start {java}: {error.strerror}") from error

    def score(
        self, candidates: Sequence[str], references: Sequence[Sequence[str]]
    ) -> tuple[float, list[float]]:
        """The corpus score, which is no mean over images, and each image's."""
        statistics = [
            self._ask("SCORE", [*captions, candidate], lines=1)[0]
            for candidate, captions in zip(candidates, references, strict=True)
        ]
        answers = self._ask("EVAL", statistics, lines=len(statistics) + 1)
        try:
            *per_image, corpus = map(float, answers)
        except ValueError as error:
            raise CapmendError(f"METEOR gave something other than a score: {error}") from error
        return corpus, per_image

    def _ask(self, command: str, fields: Sequence[str], lines: int) -> list[str]:
        process = self._process
        assert process.stdin and process.stdout
        one_line = (re.sub(r"[\r\n]|\|\|\|", " ", field) for field in fields)
        with suppress(OSError):  # a dead process shows below, as the end of its output
            process.stdin.write(" ||| ".join([command, *one_line]).encode(errors="replace") + b"\n")
            process.stdin.flush()
        answers = [process.stdout.readline() for _ in range(lines)]
        if not answers[-1]:
            self._log.seek(0)
            raise CapmendError(f"METEOR's Java process died: {_cause(self._log.read())}")
        return [answer.decode(errors="replace").strip() for answer in answers]

    def __enter__(self) -> "Meteor":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()
        self._log.close()


def _java_version(java: str) -> int | None:
    with suppress(OSError):
        banner = subprocess.run([java, "-version"], capture_output=True, check=False).stderr
        if found := re.search(rb'version "(?:1\.)?(\d+)', banner):
            return int(found[1])
    return None


def _spice_command(corenlp: Path | None) -> list[str]:
    java, jar = find_java(), find_jar("spice/spice-1.0.jar")
    missing = [] if jar else [_NO_JARS]
    if not java:
        missing.append(f"{_NO_JAVA}, no newer than {NEWEST_JAVA_FOR_SPICE}")
    elif (version := _java_version(java)) is None or version > NEWEST_JAVA_FOR_SPICE:
        found = f"is Java {version}" if version else "does not run"
        missing.append(f"a Java no newer than {NEWEST_JAVA_FOR_SPICE} ({java} {found}; set JAVA_HOME)")
    if corenlp is None:
        missing.append("the folder of Stanford CoreNLP 3.6.0 (--corenlp DIR, or CAPMEND_CORENLP)")
    else:
        missing += [str(corenlp / name) for name in CORENLP_JARS if not (corenlp / name).is_file()]
    if missing:
        raise CapmendError(f"SPICE needs {'; '.join(missing)}")
    assert java and corenlp
    class_path = os.pathsep.join([str(jar), *(str(corenlp / name) for name in CORENLP_JARS)])
    return [java, "-Xmx8G", *_JAVA_OPTIONS, "-cp", class_path, "edu.anu.spice.SpiceScorer"]


def spice(
    candidates: Sequence[str], references: Sequence[Sequence[str]], corenlp: Path | None = None
) -> tuple[float, list[float]]:
    """The mean F-score over all kinds of tuple, and each image's."""
    if corenlp is None and (setting := os.environ.get("CAPMEND_CORENLP")):
        corenlp = Path(setting)
    command = _spice_command(corenlp)
    images = [
        {"image_id": place, "test": candidate, "refs": list(captions)}
        for place, (candidate, captions) in enumerate(zip(candidates, references, strict=True))
    ]
    with tempfile.TemporaryDirectory() as folder:
        given, written = Path(folder, "captions.json"), Path(folder, "scores.json")
        given.write_text(json.dumps(images))
        run = subprocess.run(
            [*command, given, "-out", written, "-subset", "-silent"], capture_output=True, check=False
        )
        if run.returncode or not written.is_file():
            raise CapmendError(f"SPICE's Java process failed: {_cause(run.stdout + run.stderr)}")
        try:
            found = {
                image["image_id"]: image["scores"]["All"]["f"] for image in json.loads(written.read_bytes())
            }
            per_image = [float(found[place]) for place in range(len(images))]
        except (ValueError, LookupError, TypeError) as error:
            raise CapmendError(
                f"SPICE wrote something other than a score for each image: {error!r}"
            ) from error
    return sum(per_image) / len(per_image), per_image
