"""METEOR through the real jar. SPICE needs CoreNLP, so a stand-in for Java checks only our side of it."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from capmend.metrics import java
from capmend.metrics.scoring import score

pytest.importorskip("pycocoevalcap")
RESULTS = {1: "A dog.", 2: "A cat's\rbed."}
REFERENCES = {1: ["A dog runs."], 2: ["A cat.", "A bed."]}


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("the stand-in is a script")

    def install(body, version="1.8.0_402"):
        program = tmp_path / "bin" / "java"
        program.parent.mkdir()
        banner = (
            f"if '-version' in sys.argv: print('openjdk version \"{version}\"', file=sys.stderr); sys.exit()"
        )
        program.write_text(f"#!{sys.executable}\nimport json, sys\n{banner}\n{body}\n")
        program.chmod(0o755)
        monkeypatch.setenv("JAVA_HOME", str(tmp_path))

    monkeypatch.delenv("CAPMEND_CORENLP", raising=False)
    return install


@pytest.fixture
def corenlp(tmp_path):
    for name in java.CORENLP_JARS:
        (tmp_path / name).touch()
    return tmp_path


def assert_left_out(key, *causes, **options):
    scores = score(RESULTS, REFERENCES, **{key.lower(): True}, **options)
    assert scores == score(RESULTS, REFERENCES)
    assert key.lower() not in scores.signature
    assert scores.notes[0].startswith(f"{key} is left out")
    assert [cause for cause in causes if cause not in scores.notes[0]] == []


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_meteor_under_a_decimal_comma_from_a_read_only_path_with_a_space(shared, tmp_path, monkeypatch):
    home = tmp_path / "my files" / "meteor"
    shutil.copytree(java.find_jar("meteor/meteor-1.5.jar").parent, home)
    home.chmod(0o555)
    before = sorted(home.rglob("*"))
    monkeypatch.setattr(java, "find_jar", lambda relative: home.parent / relative)
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    monkeypatch.setenv("LC_ALL", "de_DE.ISO-8859-1")
    folder = shared / "scoring"
    scores = score(
        folder / "edit-paper-xe.results.json", folder / "karpathy-test-references.json", meteor=True
    )
    home.chmod(0o755)
    assert scores.notes == []
    assert scores["METEOR"] == pytest.approx(0.2808375804500166, abs=1e-9)
    assert len(scores.per_image["METEOR"]) == 5000 and "meteor:1.5" in scores.signature
    assert "METEOR" not in scores.intervals()
    assert sorted(home.rglob("*")) == before


def test_meteor_without_java_or_its_jar(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(java, "find_jar", lambda relative: None)
    assert_left_out("METEOR", "Java", "capmend[java]")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("sys.exit('java.lang.OutOfMemoryError')", "OutOfMemoryError"),
        ("sys.exit(1)", "failed: no message"),
        ("print('Segment 1 score: 0,5')", "other than a score"),
    ],
)
def test_a_failing_meteor_leaves_the_other_scores(fake_java, body, cause):
    fake_java(body)
    assert_left_out("METEOR", cause)


def test_spice_names_everything_that_is_missing(fake_java, tmp_path):
    fake_java("", version="17.0.15")
    assert_left_out("SPICE", "is Java 17", "no newer than 14", "--corenlp")
    (tmp_path / java.CORENLP_JARS[0]).touch()
    assert_left_out("SPICE", java.CORENLP_JARS[1], corenlp=tmp_path)


def test_a_failing_spice_leaves_the_other_scores(fake_java, corenlp):
    fake_java("sys.exit('Exception in thread main')")
    assert_left_out("SPICE", "Exception in thread main", corenlp=corenlp)


def test_what_spice_is_given_and_how_its_answer_is_read(fake_java, corenlp, monkeypatch):
    seen = corenlp / "seen.json"
    fake_java(f"""
images = json.load(open(sys.argv[sys.argv.index("edu.anu.spice.SpiceScorer") + 1]))
json.dump([sys.argv[sys.argv.index("-cp") + 1], images], open({str(seen)!r}, "w"))
scores = [{{"image_id": i, "scores": {{"All": {{"f": f}}}}}} for i, f in [(1, 0.5), (0, 0.25)]]
json.dump(scores, open(sys.argv[sys.argv.index("-out") + 1], "w"))
""")
    monkeypatch.setenv("CAPMEND_CORENLP", str(corenlp))
    scores = score(RESULTS, REFERENCES, spice=True)
    assert scores["SPICE"] == 0.375 and scores.per_image["SPICE"].tolist() == [0.25, 0.5]
    class_path, images = json.loads(seen.read_text())
    assert [Path(jar).name for jar in class_path.split(":")] == ["spice-1.0.jar", *java.CORENLP_JARS]
    assert images[1] == {"image_id": 1, "test": "a cat 's bed", "refs": ["a cat", "a bed"]}
