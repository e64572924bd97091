"""JSON and tables, wherever their rows lie: read, and changed with every other byte left alone."""

import csv
import io
import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from capmend.errors import CapmendError
from capmend.formats import Destination, ReadOptions, read_captions
from capmend.formats.source import can_save
from capmend.formats.undo import undo_write
from capmend.formats.writing import write_captions
from tests.formats.conftest import save_to_source

PAIRS = [("a.jpg", "A yeti sleeps."), ("b.jpg", "Zoë runs.")]
ROWS = [{"image": name, "caption": text, "size": 1.0} for name, text in PAIRS]


def llava(name, text):
    turns = [{"from": "human", "value": "<image>\nIs it a dog?"}, {"from": "gpt", "value": text}]
    return {"id": name[0], "image": name, "conversations": turns}


def sharegpt(name, text):
    return {
        "messages": [{"role": "user", "content": "<image>"}, {"role": "assistant", "content": text}],
        "images": [name],
    }


def with_parts(name, text):
    question = [{"type": "image_url", "image_url": {"url": name}}, {"type": "text", "text": "What?"}]
    answer = [{"type": "text", "text": text}]
    return {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]}


DOCUMENTS = [
    (ROWS, {}),
    (dict(PAIRS), {}),
    ({name[0]: text for name, text in PAIRS}, {}),
    ({name[0]: [text] for name, text in PAIRS}, {}),
    ({name[0]: {"caption": text, "tags": "x"} for name, text in PAIRS}, {}),
    ({f"id{n}": row for n, row in enumerate(ROWS)}, {}),
    ({"name": "Set", "description": "Of photos", "data": {"items": ROWS}}, {}),
    ({"annotations": ROWS}, {}),
    ({"images": ROWS}, {}),
    ({"train": ROWS[:1], "test": ROWS[1:]}, {}),
    ({"old": [{"image": "c.jpg", "text": "x"}], "new": ROWS}, {"rows": "new"}),
    ({"pages": [{"rows": [{"row": row}]} for row in ROWS]}, {"rows": "pages[*].rows[*].row"}),
    (
        [
            {"f": {"p": name}, "t": [{"lang": "fr", "s": "x"}, {"lang": "en", "s": text}]}
            for name, text in PAIRS
        ],
        {"image_column": "f.p", "caption_column": "t[lang=en].s"},
    ),
    (
        {
            "images": [{"id": n} for n, _ in PAIRS],
            "annotations": [{"image_id": n, "caption": t} for n, t in PAIRS],
        },
        {},
    ),
    *(([make(*pair) for pair in PAIRS], {}) for make in (llava, sharegpt, with_parts)),
    ({"data": [llava(*pair) for pair in PAIRS]}, {"caption_column": "conversations[-1].value"}),
]
FILES = [
    *(
        ("c.json", json.dumps(document, indent=3, ensure_ascii=False), options)
        for document, options in DOCUMENTS
    ),
    ("c.json", json.dumps(ROWS, separators=(",", ":")).replace("1.0", "1.00e0"), {}),
    ("c.jsonl", "\n\n".join(map(json.dumps, ROWS)), {}),
    ("c.jsonl", "".join(json.dumps(llava(*pair)) + "\n" for pair in PAIRS), {}),
    ("c.csv", 'Title\nid;Image;Caption;x\n1; "a.jpg"; "A yeti sleeps.";"p;\nq"\n\n2;b.jpg;Zoë runs.;\n', {}),
    ("c.tsv", "".join(f"{text}\thttps://example.invalid/images/{name}?w=1\n" for name, text in PAIRS), {}),
    ("c.token", "".join(f"{name}#0\t{text}\n\n" for name, text in PAIRS), {}),
]


@pytest.mark.parametrize("dress", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(("name", "text", "options"), FILES, ids=range(len(FILES)))
def test_rows_are_found_and_only_the_caption_changes(tree, mend, name, text, options, dress):
    folder, options = tree("images/a.jpg", "images/b.jpg", {name: dress(text)}), ReadOptions(**options)
    path = folder / name
    dataset = read_captions(path, options)
    assert ([(row.image.name, row.caption) for row in dataset.rows], dataset.problems) == (PAIRS, [])

    expected = dress(text.replace("yeti", "cat")).encode()
    mend(path, lambda caption: caption.replace("yeti", "cat"), options, copy_to=folder / "copy")
    assert ((folder / "copy").read_bytes(), path.read_bytes()) == (expected, dress(text).encode())
    report = mend(path, lambda caption: caption.replace("yeti", "cat"), options)
    assert [change[2:] for change in report.changes] == [("A yeti sleeps.", "A cat sleeps.")]
    assert path.read_bytes() == expected
    assert undo_write(report).restored == [path]
    assert path.read_bytes() == dress(text).encode()


texts = st.lists(st.sampled_from([*'ab é,;|\t"\\\n{}[]\u2028']), min_size=1, max_size=6).map("".join)
texts = texts.map(str.strip).filter(lambda text: text.strip("[] \t\n\u2028"))


@settings(
    max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(old=texts | st.just(""), new=texts, other=texts, delimiter=st.sampled_from(",;\t|"))
def test_the_standard_readers_see_one_cell_change(tree, mend, old, new, other, delimiter):
    def table(caption):
        return [
            ["note", "image", "caption", "more"],
            [other, "a.jpg", caption, other],
            ["", "b.jpg", "x", ""],
        ]

    def records(caption):
        return [
            {"note": [other], "image": "a.jpg"} | ({"caption": caption} if caption else {}),
            {"image": "b", "caption": "x"},
        ]

    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(table(old))
    folder = tree({"c.csv": file.getvalue(), "c.json": json.dumps(records(old))})
    for name in ("c.csv", "c.json"):
        assert mend(folder / name, lambda caption: caption if caption == "x" else new).problems == []
    with (folder / "c.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file, delimiter=delimiter)) == table(new)
    assert json.loads((folder / "c.json").read_bytes()) == records(new)


def test_cells_that_are_missing_unquoted_or_formulas(tree, mend):
    path = tree({"c.csv": "image,caption\na.jpg\nb.jpg,One, two\nc.jpg,Sum"}) / "c.csv"
    mend(path, {"": "New", "One, two": "One, three", "Sum": "=1+1"}.get)
    assert path.read_text() == 'image,caption\na.jpg,New\nb.jpg,"One, three"\nc.jpg,\'=1+1'


def test_each_answer_is_a_caption_and_other_conversations_are_counted(tree):
    longer = llava(*PAIRS[0])
    longer["conversations"] *= 2
    entries = [
        longer,
        {"id": "7", "conversations": longer["conversations"]},
        sharegpt(*PAIRS[1]) | {"images": ["a", "b"]},
    ]
    dataset = read_captions(tree("a.jpg", {"c.json": json.dumps(entries)}))
    assert [(row.file_name, row.caption) for row in dataset.rows] == [PAIRS[0]] * 2
    assert "no image, left alone (1): entry 2" in dataset.notes[0] and "several images" in dataset.notes[1]


@pytest.mark.parametrize(
    ("question", "describes"),
    [
        ("<image>", True),
        ("<image>\nCould you describe it? ", True),
        ("Describe the image. If there is text, you should quote it.", True),
        ("You label data. Write a short caption.", True),
        ("What do you think is going on in this snapshot?", True),
        ("What color is the bus?", True),
        ("What should I cook with these?", False),
        ("Look at the picture. How can I keep it alive?", False),
        ("Write a short story about this image.", False),
        ("Describe how you would wash it.", False),
        ("What has keys but opens no lock?", False),
        ("Thanks!", False),
    ],
)
@pytest.mark.parametrize("dress", [str, lambda text: [{"type": "text", "text": text}]])
def test_only_an_answer_that_describes_is_mended(tree, mend, question, describes, dress):
    turns = ["Describe it.", "A dog.", dress(question), "Another dog."]
    messages = [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(turns)]
    text = json.dumps([{"image": "a.jpg", "messages": messages}])
    path = tree("a.jpg", {"c.json": text}) / "c.json"
    assert bool(read_captions(path).notes) != describes
    mend(path, lambda caption: caption.replace("dog", "cat"))
    assert path.read_text() == text.replace("dog", "cat", 1 + describes)


def test_rival_lists_of_rows_ask_for_a_path(tree):
    path = tree({"c.json": json.dumps({"old": ROWS, "new": ROWS})}) / "c.json"
    with pytest.raises(CapmendError, match="old or new; name them with --rows"):
        read_captions(path)
    with pytest.raises(CapmendError, match="nothing at --rows newer"):
        read_captions(path, ReadOptions(rows="newer"))


def test_a_save_can_be_repeated_but_never_replaces_later_work(tree):
    path = tree({"c.json": json.dumps(ROWS)}) / "c.json"
    dataset = read_captions(path)
    for text in ("Once.", "Twice."):
        assert save_to_source(dataset, [replace(dataset.rows[0], caption=text)]).written == [path]
    path.write_text(path.read_text().replace("Twice.", "Typed since."))
    report = save_to_source(dataset, [replace(row, caption="Thrice.") for row in dataset.rows])
    assert "a.jpg: not written" in report.problems[0]
    assert [row["caption"] for row in json.loads(path.read_text())] == ["Typed since.", "Thrice."]
    path.write_text(json.dumps([row | {"caption": PAIRS[0][1]} for row in reversed(ROWS)]))
    assert "rows have changed" in save_to_source(dataset, [replace(dataset.rows[0], caption="x")]).problems[0]


def test_what_has_columns_that_depend_on_the_caption_is_not_changed_in_place(tree):
    karpathy = {"images": [{"filename": "a.jpg", "sentences": [{"raw": "x", "tokens": ["x"]}]}]}
    folder = tree(
        {"k.json": json.dumps(karpathy), "e.jsonl": json.dumps(ROWS[0] | {"original": "x", "edits": []})}
    )
    for name in ("k.json", "e.jsonl"):
        dataset = read_captions(folder / name)
        assert not can_save(dataset)
        with pytest.raises(CapmendError, match=name):
            save_to_source(dataset, dataset.rows)


def test_a_table_can_be_written_with_the_columns_of_its_source(tree):
    folder = tree({"c.csv": "Ort,Photo,Alt text\nKöln,a.jpg,x\n"})
    source = read_captions(folder / "c.csv")
    rows = [replace(row, caption="y", extra=row.extra | {"status": "ok"}) for row in source.rows]
    write_captions(rows, Destination(folder / "o.csv"), source=source, like_source=True)
    assert (folder / "o.csv").read_text() == "Ort,Photo,Alt text,status\nKöln,a.jpg,y,ok\n"
