"""Make the manual's pictures with the starter model. Needs the `test` extra, and chromium.

python -m docs.images.draw [--model DIR] [--into DIR]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from PIL import Image

from tests.review import browsers

CAPTIONS = {
    "coffee.png": "A cup of coffee sits on a blue saucer, on a wooden table. A silver spoon rests beside "
    "the cup, next to a croissant. The foam is a warm light brown. A laptop lies open in the background.",
    "astronaut.png": "A smiling woman in an orange space suit poses beside an American flag. She has short "
    "hair, and a black helmet rests in front of her. A dog sits on a bench behind her.",
    "chelsea.png": "A close-up of a brown dog with green eyes and a pink nose.",
    "camera.png": "A man in a dark coat looks through a camera on a tripod. A bicycle leans on a fence.",
    "rocket.jpg": "A rocket stands on its launch pad between tall towers.",
}
SHOWN = "coffee.png"
EXPLAINED = ("chelsea.png", "A close up of a dog with green eyes.")
CAPMEND = [sys.executable, "-m", "capmend"]


def screenshot(captions: Path, picture: Path, options: list[str]) -> None:
    command = [*CAPMEND, "review", str(captions), "--port", "0", *options]
    browsers.PATIENCE = 600  # the model may have to be downloaded
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with browsers.launch("chromium") as driver:
                url = server.stdout.readline().strip()
                tab = browsers.Tab(driver).open(url)
                browsers.until(lambda: tab.text("#notes").endswith("to review"))
                tab.open("about:blank").open(url, (1280, 720))
                tab.click(f'#queue li[aria-label$="{SHOWN}"]')
                tab.shows(SHOWN)
                tab.find("#recall h3")
                driver.save_screenshot(picture)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--into", type=Path, default=Path(__file__).parent)
    arguments = parser.parse_args()
    options = ["--model", arguments.model] if arguments.model else []
    review, explain = arguments.into / "review.png", arguments.into / "explain.png"

    with tempfile.TemporaryDirectory() as folder:
        for name in CAPTIONS:
            shutil.copyfile(files("skimage") / "data" / name, Path(folder, name))
        captions = Path(folder, "captions.jsonl")
        rows = [json.dumps({"file_name": name, "caption": text}) for name, text in CAPTIONS.items()]
        captions.write_text("\n".join(rows))
        screenshot(captions, review, options)
        photo, draft = Path(folder, EXPLAINED[0]), EXPLAINED[1]
        subprocess.run([*CAPMEND, "explain", photo, "--draft", draft, "-o", explain, *options], check=True)

    with Image.open(files("skimage") / "data" / SHOWN) as photo:
        photo.resize((300, 200), Image.Resampling.LANCZOS).save(arguments.into / "coffee.jpg", quality=85)
    for path in (review, explain):  # a palette makes the files small
        picture = Image.open(path).convert("RGB")
        picture.thumbnail((1400, 1400), Image.Resampling.LANCZOS)
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1000).save(path, optimize=True)


if __name__ == "__main__":
    main()
