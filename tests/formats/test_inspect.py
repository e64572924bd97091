import json

from capmend.cli.inspect import inspect


def test_inspect_names_everything_that_is_wrong(tree, picture, run):
    rows = [
        "a.jpg,a dog,train",
        "a.jpg,a big dog runs,train",
        "copy.jpg,a dog,test",
        "gone.jpg,x,val",
        "zip.png,x,train",
    ]
    table = "\n".join(["image,caption,split", *rows])
    folder = tree(
        "a.jpg", "bare.jpg", {"copy.jpg": picture("a.jpg"), "zip.png": b"PK\3\4", "captions.csv": table}
    )
    found = json.loads(run(inspect, folder, "--json").stdout)
    assert (found["format"], found["images"], found["captions"]) == ("csv", 5, 5)
    assert found["splits"]["train"] == {"images": 2, "captions": 3}
    assert found["caption_words"] == {"min": 1, "median": 2, "mean": 2.0, "max": 4}
    assert (found["missing_images"], found["without_captions"]) == (["gone.jpg"], ["bare.jpg"])
    assert list(found["broken_images"]) == ["zip.png"]
    assert found["duplicates"] == [["a.jpg", "copy.jpg"]]
    assert found["leaks"] == [{"train": ["a.jpg"], "test": ["copy.jpg"]}]

    text = run(inspect, folder).stdout
    assert "a.jpg (train) = copy.jpg (test)" in text and "zip.png: not an image" in text
    assert "zip.png" not in run(inspect, folder, "--quick").stdout


def test_names_cannot_steer_the_terminal(tree, run):
    text = run(inspect, tree({"c.csv": "image,caption\n\x1b[2Ja.jpg,x\n"}) / "c.csv").stdout
    assert "\\x1b[2Ja.jpg" in text and "--images" in text
