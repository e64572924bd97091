"""Pictures that are not everyday photos: forty to report on, and twelve others to tune with.

    python -m benchmarks.pictures OUT

They are drawn here, taken by Chromium of pages written here, or come with scikit-image and matplotlib. A
file's name starts with its kind and says what it shows.
"""

import argparse
import gzip
import shutil
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

RNG = np.random.default_rng(0)
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"]
TUNING = (
    "chart-bars-rainfall", "chart-area-traffic", "screenshot-recipe", "screenshot-settings", "sign-wet-floor",
    "sign-library-hours", "drawing-fish", "drawing-snowman", "texture-checks", "texture-noise", "science-mri",
    "science-coins",
)  # fmt: skip

CHARTS = {
    "bars-rainfall": ("Monthly rainfall", lambda a: a.bar(MONTHS, [80, 62, 55, 41, 38, 20])),
    "area-traffic": ("Website traffic", lambda a: a.stackplot(MONTHS, RNG.integers(2, 9, (3, 6)))),
    "bars-sales": ("Sales by region", lambda a: a.bar(["North", "South", "East"], [5, 8, 3], color="teal")),
    "line-temperature": ("Average temperature", lambda a: a.plot(MONTHS, [3, 4, 8, 12, 16, 19], "ro-")),
    "pie-budget": ("Household budget", lambda a: a.pie([45, 25, 30], labels=["Rent", "Food", "Other"])),
    "scatter-height": ("Height and weight", lambda a: a.scatter(*RNG.normal([170, 70], 8, (90, 2)).T)),
    "histogram-scores": ("Exam scores", lambda a: a.hist(RNG.normal(65, 12, 500), 20, color="orange")),
    "heatmap": ("", lambda a: a.figure.colorbar(a.imshow(RNG.random((8, 8))))),
    "boxes-delivery": ("Delivery times", lambda a: a.boxplot(RNG.gamma(3, 2, (60, 4)))),
    "waves": ("", lambda a: a.plot(np.sin(np.linspace(0, 12, 200)[:, None] + [0, 1.5]))),
}
BUTTON = "<button style='background:#26c;color:white;border:0;padding:12px 24px;font-size:18px'>{}</button>"
DARK = "<body style='background:#111;color:#cfc'><pre style='font-size:18px'>{}</pre>"
PAGES = {
    "recipe": "<h1>Lemon cake</h1><h3>Ingredients</h3><ul><li>200 g flour<li>3 eggs<li>2 lemons</ul>"
    "<h3>Method</h3><p>Beat the eggs, fold in the flour, and bake for 40 minutes.",
    "settings": "<h2>Notifications</h2><p><input type=checkbox checked>Email<p><input type=checkbox>Sound"
    "<p>Volume <input type=range><p>" + BUTTON.format("Save"),
    "login": "<center><h1>Sign in</h1><p><input placeholder=Email><p><input placeholder=Password><p>"
    + BUTTON.format("Sign in"),
    "not-found": "<center><h1 style='font-size:90px'>404</h1><h2>Page not found</h2><a href=#>Go home</a>",
    "table-trains": "<h2>Train departures</h2><table border=1 cellpadding=12><tr><th>Time<th>To<th>Platform"
    "<tr><td>09:10<td>Leeds<td>4<tr><td>09:25<td>York<td>1<tr><td>09:40<td>Hull<td>7</table>",
    "code": DARK.format("def mean(values):\n    total = 0\n    for x in values:\n        total += x\n"
    "    return total / len(values)"),
    "terminal": DARK.format("$ ls\nnotes.txt  photos  report.pdf\n$ cd photos\n$ rm old.jpg\n$ _"),
    "article-bridge": "<nav style='background:#a11;color:white;padding:14px'>News | Sport | Weather</nav>"
    "<h1>Harbour bridge reopens</h1>" + "<p>The bridge opened to traffic again today after repairs. " * 6,
    "cart": "<h1>Your basket</h1><p>Notebook, 2 × $4.00<p>Pencil case, 1 × $7.50<hr><h3>Total $15.50</h3>"
    + BUTTON.format("Checkout"),
}  # fmt: skip
SIGNS = {  # the text, its colour, the ground's, and the number of sides
    "wet-floor": ("CAUTION\nWET FLOOR", "black", "gold", 4),
    "library-hours": ("LIBRARY\nOpen 9 to 5", "white", "navy", 4),
    "stop": ("STOP", "white", "red", 8),
    "exit": ("FIRE EXIT", "white", "green", 4),
    "no-parking": ("NO\nPARKING", "red", "white", 4),
    "speed-limit": ("SPEED\nLIMIT\n30", "black", "white", 4),
    "sale": ("SALE\n50% OFF", "yellow", "purple", 60),
    "closed": ("Sorry, we\nare closed", "white", "black", 4),
    "high-voltage": ("DANGER\nHigh voltage", "black", "orange", 6),
}
DRAWINGS = {  # ImageDraw's method, its points, and the colour
    "fish": [
        ("ellipse", [100, 180, 360, 330], "orange"),
        ("polygon", [350, 255, 450, 180, 450, 330], "orange"),
        ("ellipse", [145, 225, 165, 245], "black"),
    ],
    "snowman": [
        ("ellipse", [156, 280, 356, 480], "white"),
        ("ellipse", [196, 165, 316, 285], "white"),
        ("rectangle", [216, 100, 296, 172], "black"),
        ("polygon", [256, 222, 320, 232, 256, 242], "orange"),
        ("ellipse", [228, 198, 240, 210], "black"),
        ("ellipse", [272, 198, 284, 210], "black"),
    ],
    "house": [
        ("rectangle", [130, 240, 380, 450], "wheat"),
        ("polygon", [100, 240, 255, 100, 410, 240], "red"),
        ("rectangle", [225, 340, 285, 450], "brown"),
        ("rectangle", [150, 280, 205, 330], "skyblue"),
        ("ellipse", [410, 20, 490, 100], "yellow"),
    ],
    "boat": [
        ("rectangle", [0, 400, 512, 512], "dodgerblue"),
        ("polygon", [255, 80, 255, 330, 400, 330], "white"),
        ("polygon", [90, 345, 420, 345, 360, 420, 150, 420], "brown"),
        ("rectangle", [248, 70, 255, 345], "black"),
    ],
    "shapes": [
        ("ellipse", [40, 60, 220, 240], "red"),
        ("rectangle", [290, 60, 470, 240], "blue"),
        ("polygon", [150, 470, 256, 290, 362, 470], "green"),
    ],
    "tree": [
        ("rectangle", [230, 290, 282, 480], "saddlebrown"),
        ("ellipse", [120, 60, 392, 320], "green"),
        ("ellipse", [180, 150, 210, 180], "red"),
        ("ellipse", [290, 210, 320, 240], "red"),
    ],
}
SAMPLES = {
    "drawing-horse": "horse.png", "drawing-colour-wheel": "color.png", "drawing-logo": "logo.png",
    "texture-brick": "brick.png", "texture-grass": "grass.png", "texture-gravel": "gravel.png",
    "texture-chessboard": "chessboard_GRAY.png", "science-cell": "cell.png", "science-tissue": "ihc.png",
    "science-retina": "retina.jpg", "science-galaxies": "hubble_deep_field.jpg", "science-moon": "moon.png",
    "science-coins": "coins.png", "document-printed": "page.png", "document-handwritten": "text.png",
}  # fmt: skip


def chart(title, plot):
    figure = Figure(figsize=(6, 4.5))
    plot(figure.add_subplot(title=title))
    with tempfile.TemporaryFile() as file:
        figure.savefig(file, format="png")
        return Image.open(file).convert("RGB")


def screenshot(html):
    with tempfile.TemporaryDirectory() as folder:
        page, shot = Path(folder, "page.html"), Path(folder, "shot.png")
        page.write_text("<meta charset=utf-8><style>body{font:20px sans-serif;margin:30px}</style>" + html)
        flags = [
            "--headless",
            "--no-sandbox",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--window-size=800,600",
        ]
        flags += ["--disable-background-networking", f"--user-data-dir={folder}", f"--screenshot={shot}"]
        subprocess.run([shutil.which("chromium"), *flags, page.as_uri()], check=True, capture_output=True)
        return Image.open(shot).convert("RGB")


def sign(text, ink, ground, sides):
    picture = Image.new("RGB", (512, 512), "lightgrey")
    draw = ImageDraw.Draw(picture)
    draw.regular_polygon((256, 256, 320 if sides == 4 else 250), sides, fill=ground, outline=ink, width=8)
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans:bold"), 120 if len(text) < 5 else 58)
    draw.multiline_text((256, 256), text, ink, font, "mm", align="center")
    return picture


def drawing(shapes):
    picture = Image.new("RGB", (512, 512), "aliceblue")
    for method, points, colour in shapes:
        getattr(ImageDraw.Draw(picture), method)(points, fill=colour, outline="black", width=3)
    return picture


def pictures():
    yield from ((f"chart-{name}", chart(*how)) for name, how in CHARTS.items())
    yield from ((f"screenshot-{name}", screenshot(html)) for name, html in PAGES.items())
    yield from ((f"sign-{name}", sign(*how)) for name, how in SIGNS.items())
    yield from ((f"drawing-{name}", drawing(shapes)) for name, shapes in DRAWINGS.items())
    yield from ((name, Image.open(files("skimage") / "data" / file)) for name, file in SAMPLES.items())
    y, x = np.mgrid[:512, :512]
    yield (
        "texture-checks",
        Image.fromarray(np.uint8([255, 255, 255] - (x // 32 % 2 + y // 32 % 2)[..., None] * [20, 110, 110])),
    )
    yield "texture-noise", Image.fromarray(RNG.integers(256, size=(256, 256), dtype=np.uint8))
    scan = gzip.decompress((files("matplotlib") / "mpl-data/sample_data/s1045.ima.gz").read_bytes())
    scan = np.frombuffer(scan, ">u2").reshape(256, 256)
    yield "science-mri", Image.fromarray(np.uint8(scan / scan.max() * 255))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    for name, picture in pictures():
        folder = out / ("tuning" if name in TUNING else "test")
        folder.mkdir(parents=True, exist_ok=True)
        picture.save(folder / f"{name}.png")
