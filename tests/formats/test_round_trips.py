"""Whatever is written reads back, and whatever another tool wrote is read as it was meant."""

import csv
import io
import itertools
import json
import tarfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from capmend.errors import CapmendError
from capmend.formats import Destination, ReadOptions, Row, read_captions
from capmend.formats.writing import write_captions

quick = settings(
    max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
PIECES = [*"ab é犬🐕,;|\t\"'=+-@<>&\\#\n\r\u2028\x85", "]]>", "null", "a.jpg", "caption", "1"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).map(str.strip).filter(bool)
lines = texts.map(lambda text: " ".join(text.split()))
numbers = itertools.count()


@pytest.mark.parametrize(
    "name",
    [
        "o.jsonl",
        "o.csv",
        "o.tsv",
        "o.json",
        "o.parquet",
        "metadata.jsonl",
        "metadata.csv",
        "metadata.parquet",
    ],
)
@quick
@given(values=st.lists(st.tuples(texts, texts, st.floats(0, 1), st.booleans()), min_size=1, max_size=4))
def test_tables_keep_captions_and_columns(tmp_path, name, values):
    rows = []
    for number, (caption, other, fit, flagged) in enumerate(values):
        edits = [] if flagged else [{"span": [0, 1], "old": other, "new": caption, "confidence": fit}]
        extra = {"remark": other, "original": other, "edits": edits, "fit": fit, "flagged": flagged}
        claims = [{"span": [0, 1], "text": other, "doubt": fit}] if flagged else []
        extra |= {"claims": claims, "doubt": fit if flagged else None, "note": None if flagged else other}
        rows.append(
            Row(f"é, {number}.jpg", caption, extra=extra | {"suggestion": other if flagged else None})
        )
    path = tmp_path / str(next(numbers)) / name
    write_captions(rows, Destination(path))
    back = read_captions(path, ReadOptions(find_images=False)).rows
    for row, first in zip(back, rows, strict=True) if path.suffix in (".csv", ".tsv") else ():
        typed = [key for key, value in first.extra.items() if not isinstance(value, str)]
        row.extra |= {
            key: json.loads(row.extra[key].lower() if key == "flagged" else row.extra[key] or "null")
            for key in typed
        }
    assert [(row.file_name, row.caption, row.extra) for row in back] == [
        (row.file_name, row.caption, row.extra) for row in rows
    ]


@pytest.mark.parametrize("kind", ["txt", "caption", "xmp"])
@quick
@given(caption=lines)
def test_sidecars_keep_captions(tree, kind, caption):
    folder = tree("a.jpg")
    write_captions([Row("a.jpg", caption, folder / "a.jpg")], Destination(None, kind, overwrite=True))
    assert read_captions(folder).rows[0].caption == caption


def as_other_tools_write(captions):
    names = [f"{number}.jpg" for number in range(len(captions))]
    pairs = list(zip(names, captions, strict=True))
    yield "tokens.txt", "".join(f"{name}#0\t{text}\n" for name, text in pairs)
    yield (
        "k.json",
        json.dumps({"images": [{"filename": name, "sentences": [{"raw": text}]} for name, text in pairs]}),
    )
    annotations = [{"image_id": name, "caption": text} for name, text in pairs]
    yield "coco.json", json.dumps({"images": [{"id": name} for name in names], "annotations": annotations})
    for delimiter in ",;\t|":
        table = io.StringIO()
        csv.writer(table, delimiter=delimiter).writerows([("image", "caption"), *pairs])
        yield "c.csv", table.getvalue()
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for number, text in enumerate(captions):
            info = tarfile.TarInfo(f"{number}.txt")
            info.size = len(text.encode())
            archive.addfile(info, io.BytesIO(text.encode()))
    yield "s.tar", file.getvalue()


@quick
@given(captions=st.lists(lines.filter(lambda text: not text.startswith("'")), min_size=1, max_size=4))
def test_readers_give_what_was_stored(tree, captions):
    for name, data in as_other_tools_write(captions):
        assert [row.caption for row in read_captions(tree({name: data}) / name).rows] == captions


@settings(quick, max_examples=100)
@given(
    place=st.floats(0, 1),
    junk=st.sampled_from([b"", b"\xff", b'"', b"\n", b"[]", b"null", b"0", b"\0"]),
    cut=st.integers(0, 12),
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tree, place, junk, cut):
    for name, data in as_other_tools_write(["a dog", "a cat"]):
        data = data.encode() if isinstance(data, str) else data[:2048]
        at = int(place * len(data))
        try:
            assert read_captions(tree({name: data[:at] + junk + data[at + cut :]}) / name).rows
        except CapmendError as error:
            assert name in str(error) and "\n" not in str(error)
