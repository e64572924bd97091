"""Caption files as programs write them and as people save them."""

import json

import pytest

from capmend.errors import CapmendError
from capmend.formats import ReadOptions, limits, read_captions

CLEAN = [("a.jpg", "Un café, très chaud"), ("b.jpg", 'A "tall" dog')]
CSV = 'image,caption\na.jpg,"Un café, très chaud"\nb.jpg,"A ""tall"" dog"\n'
JSONL = "".join(json.dumps({"file_name": name, "text": text}) + "\n" for name, text in CLEAN)
TOKENS = 'a.jpg#0\tUn café, très chaud\nb.jpg#0\tA "tall" dog\n'


def pairs(dataset):
    return [(row.file_name, row.caption) for row in dataset.rows]


@pytest.mark.parametrize(
    "dress", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: f"\n{text}\n\n"]
)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("captions.txt", CSV),
        ("c.csv", CSV.replace("image,caption", " File Name , CAPTION ")),
        ("c.csv", "My captions\nExported, today\n,\n" + CSV + ",\n"),
        ("c.csv", 'sep=;\nFile Name;Caption;;\na.jpg;Un café, très chaud;;\n;;;\nb.jpg;"A ""tall"" dog";;\n'),
        ("c.csv", 'image,caption\na.jpg,Un café, très chaud\nb.jpg, A "tall" dog\n'),
        ("c.csv", CSV.partition("\n")[2]),
        ("c.csv", CSV.replace("b.jpg", "image,caption\nb.jpg")),
        ("c.csv", 'caption,image\n"Un café, très chaud",a.jpg\n"A ""tall"" dog",b.jpg\n'),
        ("clip.csv", "filepath\ttitle\n" + TOKENS.replace("#0", "")),
        (
            "results.csv",
            'image_name| comment_number| comment\na.jpg| 0| Un café, très chaud\nb.jpg| 4   A "tall" dog\n',
        ),
        ("Flickr8k.token.txt", TOKENS),
        ("Flickr8k.token.txt", TOKENS.replace('A "tall" dog', '"A ""tall"" dog"')),
        ("Flickr8k.token.txt", "Flickr8k\n" + TOKENS),
        ("tokens.csv", CSV.partition("\n")[2].replace(".jpg", ".jpg#0")),
        ("c.jsonl", JSONL),
        ("c.json", JSONL),
        ("c.json", json.dumps(dict(CLEAN))),
        ("c.json", json.dumps([{"image": name, "caption": [text]} for name, text in CLEAN], indent=1)),
    ],
)
def test_ordinary_variants_give_the_clean_result(tree, name, text, dress):
    folder = tree("images/a.jpg", "images/b.jpg", {name: dress(text)})
    for path in (folder / name, folder):
        dataset = read_captions(path)
        assert (pairs(dataset), dataset.problems) == (CLEAN, [])
        assert [row.image for row in dataset.rows] == [folder / "images/a.jpg", folder / "images/b.jpg"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("c.csv", "image,caption,text\na.jpg,x,y\n", "'caption', 'text'; name one with --caption-column"),
        ("c.csv", "image,caption,caption\na.jpg,x,y\n", "--caption-column"),
        (
            "c.csv",
            "Titel\nBild;Beschreibung\na.jpg;x\n",
            "'Bild', 'Beschreibung'; name one with --image-column",
        ),
        ("c.csv", "a.jpg,0,x\n", "add a header"),
        ("c.csv", 'image,caption\na.jpg,"open\nb.jpg,x\n', "line 2: a quote is not closed"),
        ("c.csv", CSV.encode("cp1252"), "not UTF-8.*CSV UTF-8"),
        ("c.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("c.csv", "", "is empty"),
        ("c.xlsx", b"PK\3\4", "save it as CSV"),
        ("c.json", '{"images": [', "not valid JSON"),
        pytest.param("c.json", "[" * 100_000, "not valid JSON", id="deep"),
        ("c.json", '{"images": [{"id": 1}], "annotations": [{"image_id": 1, "bbox": []}]}', "no 'caption'"),
        ("c.json", '{"images": 3, "annotations": []}', "wrong type"),
        ("c.parquet", "text", "not a readable Parquet file"),
        ("c.tar", "text", "not a plain tar file"),
    ],
)
def test_a_file_that_cannot_be_understood_names_the_cause(tree, name, data, message):
    with pytest.raises(CapmendError, match=message):
        read_captions(tree({name: data}) / name)


def test_column_options_settle_a_table_and_other_columns_are_kept(tree):
    path = tree({"c.csv": "Bild;Beschreibung;Ort\na.jpg;Ein Hund;Köln\n"}) / "c.csv"
    (row,) = read_captions(path, ReadOptions(image_column="bild", caption_column="Beschreibung")).rows
    assert (row.file_name, row.caption, row.extra) == ("a.jpg", "Ein Hund", {"Ort": "Köln"})


def test_quotes_in_a_tab_separated_file_may_be_plain_text(tree):
    path = tree({"c.tsv": 'filepath\ttitle\na.jpg\t"Stop" says a sign\nb.jpg\t"open\n'}) / "c.tsv"
    assert pairs(read_captions(path)) == [("a.jpg", '"Stop" says a sign'), ("b.jpg", '"open')]


def test_numbered_caption_columns_and_blank_captions(tree):
    path = tree({"c.csv": "image,caption_0,caption_1\na.jpg,x,y\nb.jpg,,\n"}) / "c.csv"
    assert pairs(read_captions(path)) == [("a.jpg", "x"), ("a.jpg", "y"), ("b.jpg", None)]


def test_one_bad_row_stops_nothing(tree):
    long = json.dumps({"file_name": "c.jpg", "text": "x" * (limits.MAX_CAPTION + 1)})
    dataset = read_captions(tree({"c.jsonl": f'{{"file\n{long}\n{{"text": "x"}}\n{JSONL}'}) / "c.jsonl")
    assert pairs(dataset) == CLEAN
    causes = ["line 1: not valid JSON", "line 2: the caption has 20,001 characters", "line 3: no image"]
    assert all(cause in problem for cause, problem in zip(causes, dataset.problems, strict=True))


@pytest.mark.parametrize("name", ["c.csv", "c.jsonl", "c.json"])
def test_a_huge_row_is_refused_without_being_read(tree, name):
    path = tree({name: "x" * 1000}) / name
    with path.open("ab") as file:
        file.truncate(2 * limits.MAX_JSON)  # sparse, so it takes no room
    with pytest.raises(CapmendError, match="over the limit"):
        read_captions(path)


def test_line_separators_in_a_caption_shift_nothing(tree):
    text = '{"file_name": "a.jpg", "caption": "a dog\\rruns\u2028fast"}\n'
    text += '{"file_name": "b.jpg", "caption": "x"}\n'
    assert pairs(read_captions(tree({"c.jsonl": text}) / "c.jsonl")) == [
        ("a.jpg", "a dog\rruns\u2028fast"),
        ("b.jpg", "x"),
    ]


def test_karpathy(tree):
    images = [
        {
            "filename": "a.tif",
            "filepath": "x",
            "imgid": 0,
            "cocoid": 9,
            "split": "restval",
            "sentences": [{"raw": "A dog. ", "tokens": ["no"]}],
        },
        {"filename": "a.tif", "filepath": "y", "imgid": 1, "split": "val", "sentences": []},
    ]
    folder = tree("x/a.tif", "y/a.tif", {"dataset.json": json.dumps({"images": images})})
    rows = read_captions(folder).rows
    assert [(row.caption, row.image, row.image_id, row.split) for row in rows] == [
        ("A dog.", folder / "x/a.tif", 9, "train"),
        (None, folder / "y/a.tif", 1, "dev"),
    ]


def test_slim_coco_and_results_find_their_images_by_id(tree):
    slim = {"images": [{"id": 42}], "annotations": [{"image_id": 42, "caption": " A dog.\n"}]}
    results = [{"image_id": 42.0, "caption": "x"}, {"image_id": "b", "caption": "y"}]
    drafts = [{"image_id": 42, "caption": "x", "file_name": "val2014\\COCO_val2014_000000000042.jpg"}]
    files = {"slim.json": json.dumps(slim), "r.json": json.dumps(results), "d.json": json.dumps(drafts)}
    folder = tree("val2014/COCO_val2014_000000000042.jpg", "b.png", files)
    image = folder / "val2014/COCO_val2014_000000000042.jpg"
    for name in files:
        row = read_captions(folder / name).rows[0]
        assert (row.image_id, type(row.image_id), row.image) == (42, int, image)
    assert pairs(read_captions(folder / "slim.json")) == [("42", "A dog.")]
    assert read_captions(folder / "r.json").rows[1].image == folder / "b.png"


def test_real_data_sets(shared):
    for name, sizes in {"flickr8k": (6000, 1000, 1000), "coco-6k": (5263, 299, 500)}.items():
        dataset = read_captions(shared / name)
        for split, size in zip(("train", "val", "test"), sizes, strict=True):
            assert sum(item.image is not None for item in dataset.select(split).items()) == size
        assert not dataset.problems


@pytest.mark.parametrize(
    "text",
    [
        'image\tcaption\na.jpg\t"A cat.\nb.jpg\tA bike.\nc.jpg\tA cup of 5"\n',
        'caption\timage\n"A cat.\ta.jpg\nA bike.\tb.jpg\nA cup of 5"\tc.jpg\n',
        'image_id|caption\n1|"A cat.\n2|A bike.\n3|A cup of 5"\n',
    ],
)
def test_a_stray_quote_swallows_no_rows(tree, text):
    dataset = read_captions(tree({"c.tsv": text}) / "c.tsv")
    assert [row.caption for row in dataset.rows] == ['"A cat.', "A bike.", 'A cup of 5"']
    assert "line 2: a quote" in dataset.notes[0]
    with pytest.raises(CapmendError, match="line 2: a quote"):
        read_captions(tree({"c.csv": text.replace("\t", ",").replace("|", ",")}) / "c.csv")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("image,author,caption", "b.jpg,Smith, John,A dog"),
        ("image,author,caption", "b.jpg,A dog"),
        ("image,caption,notes", "b.jpg,A dog, running,"),
        ("image,caption,notes", "b.jpg,A dog, running,good"),
        ("image,caption", "b.jpg,A dog.c.jpg,A cat."),
    ],
)
def test_a_row_with_shifted_cells_is_named_and_passed_over(tree, header, row):
    good = ",".join(["a.jpg", "x", "x"][: header.count(",") + 1])
    dataset = read_captions(tree({"c.csv": f"{header}\n{good}\n{row}\n"}) / "c.csv")
    assert pairs(dataset) == [("a.jpg", "x")]
    assert "line 3" in dataset.problems[0]


@pytest.mark.parametrize("text", ["image,caption,stars\na.jpg,5\n", "image,caption,\na.jpg,A dog, running\n"])
def test_a_row_that_may_have_shifted_is_named(tree, text):
    assert "may have shifted (1): 2" in read_captions(tree({"c.csv": text}) / "c.csv").notes[0]


@pytest.mark.parametrize(
    "cell", ["['A dog.', \"Anna's, too\"]", '["A dog.", "Anna\'s, too"]', "['A dog.'\n \"Anna's, too\"]"]
)
def test_a_list_in_a_cell_is_several_captions(tree, cell):
    text = 'image,captions\na.jpg,"{}"\nb.jpg,[sic] a cat\n'.format(cell.replace('"', '""'))
    dataset = read_captions(tree({"c.csv": text}) / "c.csv")
    assert pairs(dataset) == [("a.jpg", "A dog."), ("a.jpg", "Anna's, too"), ("b.jpg", "[sic] a cat")]
    assert "list" in dataset.notes[0]


def test_vizwiz_s_rejected_and_canned_captions_are_left_out(tree):
    marks = [(1, "is_rejected", False), (1, "is_rejected", True), (2, "is_precanned", True)]
    annotations = [{"image_id": image, "caption": str(value), mark: value} for image, mark, value in marks]
    text = json.dumps({"images": [{"id": 1}, {"id": 2}], "annotations": annotations})
    dataset = read_captions(tree({"val.json": text}) / "val.json")
    assert (pairs(dataset), dataset.notes[0][:10]) == ([("1", "False"), ("2", None)], "2 captions")


def test_a_workbook(tree):
    openpyxl = pytest.importorskip("openpyxl")
    book, folder = openpyxl.Workbook(), tree("a.jpg", "b.jpg", {"~$library.xlsx": "a lock"})
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Media")
    for row in (["Exported"], [], ["ID", "File Name", "Alt Text"], [1, *CLEAN[0]], [], [2, *CLEAN[1]]):
        sheet.append(row)
    book.save(folder / "library.xlsx")
    dataset = read_captions(folder)
    assert (pairs(dataset), dataset.rows[1].extra, dataset.notes) == (CLEAN, {"ID": 2}, [])
    book.copy_worksheet(sheet)
    book.save(folder / "library.xlsx")
    with pytest.raises(CapmendError, match="--rows"):
        read_captions(folder / "library.xlsx")
    assert pairs(read_captions(folder, ReadOptions(rows="Media"))) == CLEAN


def test_a_token_file_keeps_a_quotation_and_refuses_a_third_column(tmp_path):
    path = tmp_path / "Flickr8k.token.txt"
    path.write_text('a.jpg#0\t"Stop"\nb.jpg#0\tA dog\tchecked\n')
    dataset = read_captions(path)
    assert [row.caption for row in dataset.rows] == ['"Stop"']
    assert "line 2: it has more columns" in dataset.problems[0]
