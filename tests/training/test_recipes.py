import pytest

from capmend import CapmendError
from capmend.training.experiments.tables import TABLES
from capmend.training.recipe import load_recipe, recipe_names
from capmend.training.scaling import Size
from capmend.training.schedule import Schedule

SMALL, LARGE = Size(300, 300, 3600, 20), Size(100_000, 500_000, 6_000_000, 24)


@pytest.mark.parametrize("name", recipe_names())
@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_every_named_recipe_has_a_captioner_to_train(name, size):
    assert load_recipe(name, size).captioner.cross_entropy.epochs > 0


@pytest.mark.parametrize("table", TABLES)
def test_a_tables_rows_differ_and_refer_to_earlier_ones(table):
    rows, made = TABLES[table], set()
    for i, row in enumerate(rows):
        made.add(
            (
                row.recipe("tables", Size(), {}).model_dump_json(),
                row.editors,
                row.control,
                row.tuned,
                row.drafts,
            )
        )
        earlier = [each.name for each in rows[:i]]
        assert row.against in [None, *earlier]
        assert not row.editors or row.drafts in earlier
    assert len(made) == len(rows)


def test_at_full_size_a_row_has_the_papers_schedule_and_only_the_parts_that_it_names():
    recipes = {
        row.name: row.recipe("edit-paper" if "edit" in table else "recall-paper", LARGE, {}, seed=2)
        for table, rows in TABLES.items()
        for row in rows
    }
    plain, whole = recipes["Up-Down"].captioner, recipes["+SG+RWS+WR, SCST"]
    assert (plain.model.recalls, plain.self_critical.epochs, plain.cross_entropy.epochs) == (False, 0, 30)
    assert recipes["Up-Down, SCST"].captioner.self_critical.recalled_reward is None
    assert whole == load_recipe("recall-paper", LARGE, {"seed": 2})
    assert [recipes[name].dcnet.self_critical.epochs for name in ("Fused", "Fused, SCST")] == [0, 25]
    with pytest.raises(CapmendError, match="recall-paper lacks an editor"):
        TABLES["edit"][1].recipe("recall-paper", LARGE, {})


def test_the_default_follows_the_data_and_the_papers_recipes_do_not():
    small, large = load_recipe("auto", SMALL), load_recipe("auto", LARGE)
    assert small.text.min_count < large.text.min_count
    assert small.captioner.model.hidden < large.captioner.model.hidden
    assert small.captioner.cross_entropy.epochs > large.captioner.cross_entropy.epochs
    assert load_recipe("edit-paper", SMALL) == load_recipe("edit-paper", LARGE)
    recall = load_recipe("recall-paper", SMALL).recall
    assert (recall.retriever, recall.k, recall.lexicon_words, recall.function_words) == (
        "matcher",
        5,
        0,
        True,
    )


def test_a_penalty_that_is_set_is_not_tuned():
    assert list(load_recipe("auto", SMALL).tune) == ["length_penalty", "repeat_penalty"]
    assert list(load_recipe("auto", SMALL, {"search.length_penalty": 0}).tune) == ["repeat_penalty"]
    assert not load_recipe("starter", LARGE).tune


def test_a_file_changes_its_base_and_settings_change_the_file(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('\ufeffbase = "tiny"\r\ndcnet = false\r\n[captioner.model]\r\nhidden = 48\r\n')
    recipe = load_recipe(path, SMALL, {"captioner.model.kind": "att2in"})
    model = recipe.captioner.model
    assert (model.kind, model.hidden, model.embedding) == ("att2in", 48, 32)
    assert list(recipe.editors) == ["editnet"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[captioner.model]\nhiden = 3", "captioner.model.hiden: there is no such setting"),
        ("[text]\nmin_count = 0", "text.min_count: .*greater than 0"),
        ("[text", "line 1|end of document"),
        ('base = "mine.toml"', "its own base"),
        ('base = "nothing"', "neither a file nor one of auto"),
        ('[captioner.model]\nkind = "editnet"', "cannot be an editor"),
        ("[captioner.copying]\nepochs = 1", "only an editor"),
        ("[captioner.self_critical]\nsamples = 1", "at least 2 samples"),
        ("[captioner]\nmodel.slot = false\nself_critical = { epochs = 1, recalled_reward = 0.5 }", "slot"),
        ("[captioner.mse]\nepochs = 1", "model.mse"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(CapmendError, match=message):
        load_recipe(tmp_path / "mine.toml", SMALL)


def test_the_papers_schedules():
    edit = load_recipe("edit-paper", LARGE).editnet
    rates = [edit.cross_entropy.rate_at(0, epoch, 0) for epoch in (0, 2, 3, 6)]
    assert rates == pytest.approx([5e-4, 5e-4, 4e-4, 3.2e-4])
    assert [edit.cross_entropy.sampling_at(epoch) for epoch in (4, 5, 10, 99)] == [0, 0.05, 0.1, 0.25]
    assert edit.self_critical.rate_at(0, 9, 2) == pytest.approx(1.25e-5)
    cycle = [Schedule(rate=1).rate_at(step / 100, 0, 0) for step in range(100)]
    assert max(cycle) == 1 > 10 * max(cycle[0], cycle[-1])
