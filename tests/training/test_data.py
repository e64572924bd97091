import json

import pytest
from PIL import Image

from benchmarks import data
from capmend.formats import read_captions
from capmend.training.text_corpus import TextCorpus


def write(path, splits):
    images = [
        {"filepath": "val2014", "filename": name, "imgid": i, "split": split, "sentences": [{"raw": name}]}
        for i, (name, split) in enumerate(splits.items())
    ]
    path.write_text(json.dumps({"images": images}))


def test_the_text_has_no_caption_of_an_evaluation_photo(tmp_path):
    coco = {"a.jpg": "train", "b.jpg": "val", "c.jpg": "test"}
    write(tmp_path / "dataset_coco.json", coco)
    write(tmp_path / "dataset_flickr30k.json", {"11.jpg": "train", "22.jpg": "train"})
    with pytest.raises(SystemExit, match=r"a\.jpg is missing"):
        data.subset(tmp_path)
    (tmp_path / "val2014").mkdir()
    for name in coco:
        Image.new("RGB", (8, 8)).save(tmp_path / "val2014" / name)
    data.subset(tmp_path)
    items = read_captions(tmp_path / "coco-6k").items()
    assert [item.split for item in items if item.image] == ["train", "dev", "test"]

    (tmp_path / "flickr8k").mkdir()
    (tmp_path / "flickr8k" / "Flickr8k.token.txt").write_text("11_693b08cb0e.jpg#0\tA dog .\n")
    data.text(tmp_path)
    assert TextCorpus(tmp_path / "text").groups == [["a.jpg"], ["22.jpg"]]
