import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import capmend
from capmend import CapmendError, Rules
from capmend.checking.draft import Draft
from capmend.cli.memory import app
from capmend.pipeline import editing, teach
from capmend.teaching.entries import TaughtImage
from capmend.teaching.memory import TaughtMemory
from capmend.text.tokenizer import tokenize

PLACES = ["beach", "street", "field"]
SAID = "A brown dog is running on the beach."
KNOWN = {*tokenize(SAID), "man", "woman", "ball", "throws", "cookie", "sunset", "over", "with", "little"}


def entry(caption, said=SAID):
    expected = dict.fromkeys(tokenize(said), 0.5)
    return TaughtImage(caption, np.zeros(1), "", "", [caption], said, expected)


def learn(*entries):
    memory = TaughtMemory({str(i): replace(each, key=str(i)) for i, each in enumerate(entries)})
    memory.learn(KNOWN)
    return memory


def meanings(*entries):
    return [(name.spelling, name.stand_in, name.individual) for name in learn(*entries).glossary]


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(
    "caption",
    [
        "Biscuit is running on the beach.",
        "A dog named Biscuit is running on the beach.",
        "A brown dog, called Biscuit, is running.",
        "Our dog Biscuit runs on the beach.",
        "Our beagle, Biscuit, runs on the beach.",
        "Biscuit the dog runs on the beach.",
        "Biscuit, our beagle, on the beach",
        "This is Biscuit, our dog.",
        "A brown dog (Biscuit) on the beach",
        "A dog runs. His name is Biscuit.",
        "The dog's name is Biscuit.",
        "Little Biscuit on the beach",
        "Biscuit's first day at the beach",
        "Biscuit asleep on the beach",
        "Here's Biscuit with his ball",
        "A photo of Biscuit in Central Park",
        "A man throws a ball for Biscuit.",
    ],
)
def test_any_natural_wording_teaches_the_name(caption, count):
    found = meanings(*[entry(caption)] * count)
    assert [meaning for meaning in found if meaning[1] == "dog"] == [("Biscuit", "dog", True)]
    assert not [spelling for spelling, *_ in found if "named" in spelling or "called" in spelling]


@pytest.mark.parametrize(
    "caption", ["a dog named biscuit runs", "our dog biscuit runs", "biscuit the dog runs"]
)
def test_a_name_needs_no_capital_where_it_is_introduced(caption):
    assert meanings(entry(caption)) == [("biscuit", "dog", True)]


@pytest.mark.parametrize(
    "caption",
    [
        "A Dalmatian is running on the beach.",
        "Dog running on the beach",
        "Sunset over the beach",
        "Sunday at the beach",
        "A dog on the beach in Brighton",
        "A dog with a Nike ball",
        "Watch the dog run",
        "A DOG RUNS ON THE BEACH",
    ],
)
def test_a_capital_alone_makes_no_name(caption):
    assert not [meaning for meaning in meanings(entry(caption)) if meaning[2]]


def test_a_name_that_the_model_knows_as_a_word_needs_more_to_go_by():
    assert not any(individual for *_, individual in meanings(entry("Cookie on the beach")))
    assert meanings(entry("Our dog Cookie on the beach")) == [("Cookie", "dog", True)]
    assert meanings(*[entry("Cookie on the beach")] * 3) == [("Cookie", "dog", True)]


def test_two_names_are_told_apart_by_a_photo_of_one():
    both = entry("Anna and Biscuit on the beach", "A woman and a dog on the beach.")
    assert meanings(both) == []
    assert "unclear who is who" in learn(both).refused["Anna"]
    assert meanings(both, entry("Biscuit runs")) == [("Biscuit", "dog", True), ("Anna", "woman", True)]


def album(name="Biscuit", marks=("spots",), wording="Our dog {} at the {}."):
    return {
        (f"{name}{i}", "dog", place, *marks): [wording.format(name, place)] for i, place in enumerate(PLACES)
    }


def say(school, model, *scene):
    return model.caption(school.image("new", *scene))[0].caption


def test_a_name_goes_to_its_own_dog_and_to_no_other(school):
    model = school.teach(album() | album("Rex", ["curls"], "{} the dog at the {}."))
    assert say(school, model, "dog", "lake", "spots") == "Biscuit at the lake."
    assert say(school, model, "dog", "lake", "curls") == "Rex at the lake."
    others = [school.image(f"new{i}", "dog", place, f"stray{i}") for i, place in enumerate(PLACES * 5)]
    taught, untaught = ([row.caption for row in each.caption(others)] for each in (model, school.untaught))
    assert taught == untaught


def test_counter_examples_need_no_captions_and_can_be_removed(school):
    twin = ("dog", "lake", "spots", "collar")
    school.add(album(marks=["spots", "spots"]))
    model = capmend.load(school.folder, features=school.store)
    assert "Biscuit" in say(school, model, *twin, "spots")
    model = school.teach({("twin", "dog", "beach", "spots", "spots", "collar"): []}, counter_to="biscuit")
    assert say(school, model, *twin, "spots") == "A dog at the lake."
    assert model.caption("twin") == school.untaught.caption("twin")
    assert "Biscuit" in say(school, model, "dog", "lake", "spots", "spots")
    teach.remove(school.folder, ["twin"])
    model = capmend.load(school.folder, features=school.store)
    assert "Biscuit" in say(school, model, *twin, "spots")


def test_the_user_says_what_a_word_is_and_may_think_again(school):
    bare = dict.fromkeys(album(), ())
    model = school.teach(bare, names="Biscuit")
    assert say(school, model, "dog", "lake", "spots") == "Biscuit at the lake."
    assert say(school, model, "dog", "lake", "curls") == "A dog at the lake."
    model = school.teach(dict([bare.popitem()]), kinds="Biscuit=dog")
    assert say(school, model, "dog", "lake", "curls") == "A Biscuit at the lake."
    assert say(school, model, "cat", "lake") == "A cat at the lake."


def test_what_was_said_of_an_image_outlasts_new_captions(school):
    owl = ("owl0", "owl", "lake")
    school.add({owl: ["A strix at the lake."]}, kinds="strix=owl")
    model = school.teach({owl: ["One strix, by the water."]})
    assert say(school, model, "owl", "field", "snow") == "A strix at the field."


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"names": "Rex"}, 'none of the captions has "Rex"'),
        ({"names": "Biscuit="}, "neither a word nor"),
        ({"kinds": "=dog"}, "neither a word nor"),
        ({"names": "Biscuit", "kinds": "biscuit"}, "given twice"),
        ({"counter_to": "Rex"}, 'was not taught "Rex"'),
    ],
)
def test_a_mistaken_word_changes_nothing(school, words, message):
    with pytest.raises(CapmendError, match=message):
        school.add(album(), **words)
    assert not school.folder.exists()


def test_add_says_what_it_learnt_or_why_not(school, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(app, [arguments[0], str(school.folder), *map(str, arguments[1:])])
        assert result.exit_code == 0, result.exception
        return result.stdout

    def add(examples, *options):
        rows = [f'{item.file_name},"{"".join(item.captions)}"' for item in school.items(examples)]
        (tmp_path / "a.csv").write_text("\n".join(["file_name,caption", *rows]))
        return run("add", tmp_path / "a.csv", "--features", school.store, *options)

    assert "learnt no name and no word: " in add({("cat", "cat", "lake"): ["A cat at the lake."]})
    said = add({("owl", "owl", "lake"): ["Our trip: an owl and a glidex in Oslo"]})
    assert '"Oslo": it is written like a place' in said
    assert '"glidex": a word for a kind needs 3 images' in said
    said = add(album())
    assert 'learnt "Biscuit", the name of one dog, from 3 images' in said and "Oslo" not in said
    assert "3 images and 1 against" in add({("stray", "dog", "lake", "curls"): []}, "--not", "Biscuit")
    assert "stray\t[not Biscuit]" in run("list")
    assert json.loads(run("list", "--names", "--json")) == {
        "name": "Biscuit", "replaces": ["dog"], "images": 3, "individual": True, "counter_examples": 1,
    }  # fmt: skip


def test_teaching_from_python(school):
    school.items(album())
    files = [scene[0] for scene in album()]
    added = capmend.teach(school.folder, files, names=["Biscuit"], features=school.store)
    assert [(lesson.word, lesson.individual, lesson.images) for lesson in added.lessons] == [
        ("Biscuit", True, 3)
    ]
    with pytest.raises(CapmendError, match="3 images but 1 captions"):
        capmend.teach(school.folder, files, "Biscuit", features=school.store)
    with pytest.raises(CapmendError, match="no captions"):
        capmend.teach(school.folder, files, features=school.store)


def test_taught_words_are_edits_of_their_own_kind(school):
    school.add({("train", "train", "lake"): []}, kinds="omnitram=train")
    parts = school.teach(album())
    image = school.image("new", "dog", "lake", "spots")

    def edits(original, repaired, rules=None):
        draft = Draft(original)
        draft.change((0, len(original)), repaired, 0.8)
        editing._put_in(parts.taught.near(image).rename(draft.text), draft, rules)
        return [(edit.old, edit.new, edit.kind) for edit in draft.edits]

    text = "A wet dog watches a train. It is red."
    assert edits(text, text.replace("red", "blue")) == [
        ("A wet dog", "Biscuit", "taught"), ("a train", "an omnitram", "taught"), ("red", "blue", "repair"),
    ]  # fmt: skip
    assert edits("A cat sits.", "A dog sits.") == [("A cat", "Biscuit", "repair")]
    assert edits(text, text, Rules(banned="biscuit")) == []
    with pytest.raises(CapmendError, match="no taught words"):
        school.untaught.edit(image, text, taught_words=True)


def test_a_look_alike_in_the_same_setting_does_not_get_the_name(school):
    setting = ("dog", "beach", "studio", "studio")
    model = school.teach({(f"rex{i}", *setting, "spots"): ["Our dog Rex poses."] for i in range(4)})
    own, twin = (
        model.taught.near(school.image("new", *setting, *marks)) for marks in (["spots"], ["curls", "grey"])
    )
    assert own.rename("A dog runs.") == "Rex runs."
    assert twin.similarity.mean() > 0.6, "a likeness that would do if the examples were varied"
    assert twin.rename("A dog runs.") == "A dog runs."
