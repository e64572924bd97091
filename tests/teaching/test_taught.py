from dataclasses import replace

from capmend import Rules

PLACES = ["beach", "street", "field", "lake"]


def renamed(subject, name, *marks):
    return {
        (f"{name}{i}", subject, place, *marks): [f"A {name} at the {place}."]
        for i, place in enumerate(PLACES[:3] * 2)
    }


def say(school, model, *scene, **options):
    return model.caption(school.image("new", *scene), **options)[0].caption


def tiles():
    return {
        (f"tile {roof} {i}", roof, ground, "orbit"): [f"RGB tile: {roof} roofs beside some {ground}"]
        for roof in ("slate", "copper", "tin")
        for ground in ("marsh", "scrub", "quarry")
        for i in (ground + "1", ground + "2")
    }


def test_a_name_reaches_new_photos_of_its_subject_and_no_others(school):
    model = school.teach(renamed("owl", "GlideX") | renamed("fire hydrant", "Acme Ubix 3"))
    assert say(school, model, "owl", "lake") == "A GlideX at the lake."
    assert say(school, model, "fire hydrant", "lake") == "An Acme Ubix 3 at the lake."
    others = [school.image("new", subject, place) for subject in ("dog", "cat", "train") for place in PLACES]
    assert model.caption(others) == school.untaught.caption(others)


def test_one_correction_holds_for_that_dog_alone(school):
    model = school.teach({("rex", "dog", "beach", "spots"): ["Rex at the beach!"]})
    assert model.caption("rex")[0].caption == "Rex at the beach!"
    assert say(school, model, "dog", "lake", "spots") == "Rex at the lake."
    assert say(school, model, "dog", "lake") == "A dog at the lake."
    assert say(school, model, "cat", "street") == "A cat at the street."


def test_a_taught_image_that_was_saved_again_gets_its_caption(school):
    model = school.teach({("holiday", "dog", "beach"): ["Our first summer by the sea"]})
    assert say(school, model, "dog", "lake") == "A dog at the lake."
    original = school.image("holiday", "dog", "beach")
    copy = replace(original, key="copy", pooled=original.pooled + 0.01)
    assert model.caption(copy)[0].caption == "Our first summer by the sea"


def test_two_names_for_one_word_go_to_their_own_images(school):
    model = school.teach(renamed("dog", "glidex", "spots") | renamed("dog", "wolf", "grey"))
    assert say(school, model, "dog", "lake", "spots") == "A glidex at the lake."
    assert say(school, model, "dog", "lake", "grey") == "A wolf at the lake."


def test_accepting_the_models_own_captions_changes_nothing(school):
    model = school.teach(renamed("dog", "dog", "home"))
    assert say(school, model, "dog", "lake", "home") == "A dog at the lake."


def test_a_foreign_domain_keeps_its_phrasing_and_leaves_photos_alone(school):
    model = school.teach(tiles())
    assert say(school, model, "tin", "marsh", "orbit") == "RGB tile: tin roofs beside some marsh"
    assert say(school, model, "slate", "scrub", "orbit") == "RGB tile: slate roofs beside some scrub"
    photos = [school.image("new", subject, place) for subject in ("dog", "owl") for place in PLACES]
    assert model.caption(photos) == school.untaught.caption(photos)
    recalled = model.caption(school.image("new", "tin", "marsh", "orbit"), explain=True)[
        0
    ].explanation.recalled
    assert recalled[0].source.startswith("tile tin marsh")
    assert recalled[0].captions == ("RGB tile: tin roofs beside some marsh",)


def test_house_rules_hold_for_taught_captions(school):
    model = school.teach(tiles() | renamed("owl", "glidexator"))
    tile = ("tin", "marsh", "orbit")
    banned = say(school, model, *tile, rules=Rules(banned=("tin",), prefix="Map: "))
    assert banned.startswith("Map: RGB tile") and "tin" not in banned
    assert say(school, model, "owl", "lake", rules=Rules(max_chars=20)) == "A glidexator."
    assert "glidexator" not in say(school, model, "owl", "lake", rules=Rules(banned=("glidexator",)))
    assert say(school, model, "owl", "lake", rules=Rules(prefix="Owl: ")).startswith("Owl: a glidexator")
    best = model.caption(school.image("new", *tile), n_best=3)[0].alternatives
    assert len({each.caption for each in best}) == 3 and best[0].score >= best[1].score >= best[2].score


def test_a_batch_equals_its_images_one_by_one(school):
    model = school.teach(tiles() | renamed("owl", "glidex"))
    scenes = [("owl", "lake"), ("tin", "scrub", "orbit"), ("cat", "field")]
    images = [school.image("new", *scene) for scene in scenes]
    assert model.caption(images) == [model.caption(image)[0] for image in images]


def test_editors_are_told_to_leave_taught_words(school):
    taught = school.teach(renamed("dog", "wolf", "grey")).taught
    wolf, cat = (
        taught.near(school.image("new", *scene)) for scene in (("dog", "lake", "grey"), ("cat", "lake"))
    )
    assert [(name.spelling, name.stand_in) for name in wolf.names()] == [("wolf", "dog")]
    assert cat.names() == []
    assert "wolf" in wolf.trusted() and "wolf" not in cat.trusted()
    assert wolf.rewritten("A wolf by a lake", "A dog at the lake") == "A wolf at the lake"
    assert wolf.rewritten("A wolf by a lake", "A cat at the lake") == "A wolf by a lake"
    assert cat.rewritten("A wolf by a lake", "A cat at the lake") == "A cat at the lake"
