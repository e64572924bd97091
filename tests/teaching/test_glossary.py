"""The glossary is learnt when the memory changes, is stored, and can be corrected."""

import pytest
from typer.testing import CliRunner

import capmend
from capmend import CapmendError
from capmend.cli.memory import app
from capmend.pipeline import teach
from capmend.teaching.memory import TaughtMemory

PLACES = ["beach", "street", "field"]
REX = {(f"rex{i}", "dog", place, "spots"): [f"Our dog Rex at the {place}."] for i, place in enumerate(PLACES)}
OWLS = {(f"owl{i}", "owl", place): [f"A strix at the {place}."] for i, place in enumerate(PLACES)}


def say(school, *scene):
    return capmend.load(school.folder, features=school.store).caption(school.image("new", *scene))[0].caption


def correct(school, *options):
    result = CliRunner().invoke(app, ["correct", str(school.folder), *options])
    assert result.exit_code == 0, result.exception
    return result.stdout.splitlines()


def test_loading_reads_the_glossary_and_learns_nothing(school, monkeypatch):
    school.add(REX | OWLS)
    monkeypatch.delattr(TaughtMemory, "learn")
    assert say(school, "dog", "lake", "spots") == "Rex at the lake."
    assert [(each.word, each.replaces) for each in teach.learnt_names(school.folder)] == [
        ("Rex", ("dog",)),
        ("strix", ("owl",)),
    ]


def test_an_unlearnt_word_stays_out_until_it_is_declared_again(school):
    school.add(REX | OWLS)
    assert correct(school, "--unlearn", "rex") == ["owl -> strix (3 images)"]
    school.add({("rex9", "dog", "beach", "spots", "ball"): ["Rex at the beach."]})
    assert say(school, "dog", "lake", "spots") == "A dog at the lake."
    assert correct(school, "--name", "Rex")[0] == "dog -> Rex (4 images), one individual"
    assert say(school, "dog", "lake", "spots") == "Rex at the lake."


def test_a_word_can_be_given_another_stand_in(school):
    school.add(OWLS)
    assert correct(school, "--kind", "strix=cat") == ["cat -> strix (3 images)"]
    assert say(school, "cat", "lake") == "A strix at the lake."
    assert (
        say(school, "owl", "lake") == school.untaught.caption(school.image("new", "owl", "lake"))[0].caption
    )


def test_a_word_that_was_never_taught_cannot_be_corrected(school):
    school.add(OWLS)
    with pytest.raises(CapmendError, match='was not taught "Rex"'):
        teach.correct(school.folder, kinds="strix=cat", unlearn="Rex")
    assert teach.learnt_names(school.folder)[0].replaces == ("owl",)


def test_a_word_and_its_declaration_go_with_its_last_image(school):
    school.add(OWLS, kinds="strix=cat", source="owls")
    school.add(REX)
    teach.remove(school.folder, ["owls"])
    assert [each.word for each in teach.learnt_names(school.folder)] == ["Rex"]
    school.add(OWLS)
    assert teach.learnt_names(school.folder)[1].replaces == ("owl",)


def test_a_word_for_a_kind_takes_plurals(school):
    taught = school.teach(OWLS).taught
    near = taught.near(school.image("new", "owl", "lake"))
    assert near.rename("Two owls watch an owl.") == "Two strixes watch a strix."


def test_a_name_that_is_also_a_word_is_not_recalled_as_one(school):
    wolf = {scene: [text.replace("Rex", "Wolf")] for scene, (text,) in REX.items()}
    (row,) = school.teach(wolf).caption(school.image("new", "dog", "lake", "spots"), explain=True)
    assert row.caption == "Wolf at the lake."
    assert row.explanation.recalled[0].source.startswith("rex")
    assert "wolf" not in row.explanation.recalled[0].words
