"""Make the manual's two pictures with the starter model. Needs the `test` extra, and chromium.

python docs/images/draw.py [--model DIR] [--into DIR]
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
from playwright.sync_api import sync_playwright

CAPTIONS = {
    "chelsea.png": "Chelsea, a brown dog with green eyes.",
    "coffee.png": "A cup of coffee on a blue plate with a spoon.",
    "astronaut.png": "A smiling woman in a green suit beside a flag.",
    "rocket.jpg": "Two children play football on the grass.",
    "camera.png": "A man looks through a camera on a tripod.",
}
EXPLAINED = ("chelsea.png", "A close up of a dog with green eyes.")
CAPMEND = [sys.executable, "-m", "capmend"]


def screenshot(captions: Path, picture: Path, options: list[str]) -> None:
    command = [*CAPMEND, "review", str(captions), "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
        try:
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 700})
            page.set_default_timeout(300_000)
            page.goto(server.stdout.readline())
            page.locator("#notes", has_text="to review", has_not_text="Checking").wait_for()
            sure = page.get_by_role("listbox").get_by_role("option", name="% sure")
            if sure.count():
                sure.first.click()
            page.locator("#recall h3").first.wait_for()
            page.screenshot(path=picture)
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

    for path in (review, explain):  # a palette makes the files small
        picture = Image.open(path).convert("RGB")
        picture.thumbnail((1400, 1400), Image.Resampling.LANCZOS)
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1000).save(path, optimize=True)


if __name__ == "__main__":
    main()
