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
from itertools import cycle, islice
from pathlib import Path

from capmend.errors import CapmendError

CORENLP_URL = "https://nlp.stanford.edu/software/stanford-corenlp-full-2015-12-09.zip"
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


def _run(name: str, command: Sequence[str | Path], folder: Path | None = None) -> str:
    """Java's standard output. A failure is reported by the line that most likely says what went wrong."""
    run = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    if not run.returncode:
        return run.stdout
    lines = (run.stdout + run.stderr).strip().splitlines() or ["no message"]
    cause = next((line for line in lines if re.search("Error|Exception", line)), lines[-1])
    raise CapmendError(f"{name}'s Java process failed: {cause.strip()}")


def meteor(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[float, list[float]]:
    """The corpus score, which is no mean over images, and each image's."""
    java, jar = find_java(), find_jar("meteor/meteor-1.5.jar")
    if not (java and jar):
        missing = [what for what, found in ((_NO_JAVA, java), (_NO_JARS, jar)) if not found]
        raise CapmendError(f"METEOR needs {' and '.join(missing)}")
    # METEOR wants equally many references for each image. It uses the best, so repeats change nothing.
    most = max(map(len, references))
    repeated = [caption for captions in references for caption in islice(cycle(captions), most)]
    # It would look for its table by a URL, which fails in a path with a space.
    options = ["-r", str(most), "-l", "en", "-norm", "-a", "data/paraphrase-en.gz"]
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "candidates.txt"), Path(folder, "references.txt")
        for file, captions in zip(files, (candidates, repeated), strict=True):
            file.write_text("".join(f"{caption}\n" for caption in captions), "utf-8", "replace")
        command = [java, "-Xmx2G", "-XX:+UseSerialGC", *_JAVA_OPTIONS, "-jar", jar.name]
        output = _run("METEOR", [*command, *files, *options], jar.parent)
    scores = re.findall(r"^(?:Segment \d+|Final) score:\s+([\d.E-]+)$", output, re.MULTILINE)
    if len(scores) != len(candidates) + 1:
        raise CapmendError("METEOR gave something other than a score for each image")
    *per_image, corpus = map(float, scores)
    return corpus, per_image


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
        missing.append(f"the unpacked {CORENLP_URL} (--corenlp DIR, or CAPMEND_CORENLP)")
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
        _run("SPICE", [*command, given, "-out", written, "-subset", "-silent"])
        try:
            found = {
                image["image_id"]: image["scores"]["All"]["f"] for image in json.loads(written.read_bytes())
            }
            per_image = [float(found[place]) for place in range(len(images))]
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise CapmendError(
                f"SPICE wrote something other than a score for each image: {error!r}"
            ) from error
    return sum(per_image) / len(per_image), per_image
