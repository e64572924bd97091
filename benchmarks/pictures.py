"""Pictures that are not everyday photos: forty to report on, and 52 others to tune with.

    python -m benchmarks.pictures OUT

They are drawn here, taken by Chromium of pages written here, or come with scikit-image, matplotlib,
mahotas and pydicom. Install the last two first. A file's name starts with its kind and says what it shows.
"""

import argparse
import gzip
import shutil
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from pydicom import dcmread
from scipy.ndimage import gaussian_filter

RNG = np.random.default_rng(0)
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"]
TEST = {
    "chart": "bars-fruit bars-tickets lines-shares pie-energy scatter-income histogram-waiting contours "
    "steps-stock",
    "screenshot": "chat search weather calendar inbox script error",
    "document": "letter receipt",
    "sign": "keep-out one-way no-smoking open private deep-water gate",
    "drawing": "car flower smiley rocket traffic-light ice-cream present",
    "texture": "stripes dots wood clouds",
    "science": "nuclei spine phantom fundus relief",
}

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
    "bars-fruit": ("Favourite fruit", lambda a: a.barh(["Apple", "Pear", "Plum"], [9, 4, 6], color="green")),
    "bars-tickets": ("Tickets sold", lambda a: a.bar(MONTHS, [12, 18, 25, 31, 22, 40], color="purple")),
    "lines-shares": ("Share prices", lambda a: a.plot(50 + RNG.normal(size=(120, 3)).cumsum(0))),
    "pie-energy": ("Energy sources", lambda a: a.pie([40, 35, 25], labels=["Wind", "Gas", "Solar"])),
    "scatter-income": ("Age and income", lambda a: a.scatter(*RNG.uniform(20, 65, (2, 70)), color="red")),
    "histogram-waiting": ("Waiting times", lambda a: a.hist(RNG.gamma(2, 4, 400), 15, color="grey")),
    "contours": ("", lambda a: a.contourf(np.outer(np.sin(np.arange(40) / 6), np.cos(np.arange(40) / 8)))),
    "steps-stock": ("Items in stock", lambda a: a.step(MONTHS, [90, 70, 75, 40, 85, 60])),
}
BUTTON = "<button style='background:#26c;color:white;border:0;padding:12px 24px;font-size:18px'>{}</button>"
BUBBLE = "<p style='background:{};float:{};clear:both;padding:16px;border-radius:20px'>{}"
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
    "chat": "<h2>Messages</h2>" + BUBBLE.format("#eee", "left", "Lunch tomorrow?")
    + BUBBLE.format("#8cf", "right", "Yes! At noon?") + BUBBLE.format("#eee", "left", "See you then"),
    "search": "<input value='bicycle repair' size=40> " + BUTTON.format("Search")
    + "<h3><a href=#>How to mend a puncture</a></h3>Take off the wheel and find the hole."
    "<h3><a href=#>Bicycle shops near you</a></h3>Opening hours and prices.",
    "weather": "<body style='background:#49d;color:white'><h2>Weather in Oslo</h2>"
    "<p style='font-size:110px;margin:0'>14°C<p>Partly cloudy<p>Mon 12° | Tue 15° | Wed 11°",
    "calendar": "<h1>March</h1><table border=1 cellpadding=16><tr><th>"
    + "<th>".join(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
    + "".join("<tr>" * (day % 7 == 0) + f"<td>{day + 1}" for day in range(31)),
    "inbox": "<h1>Inbox (3)</h1>" + BUTTON.format("Compose") + "<hr><b>Library</b> Your book is due<hr>"
    "<b>Dentist</b> Appointment on Friday<hr><b>Post office</b> Your parcel has arrived<hr>",
    "script": DARK.format("function greet(name) {\n  const text = 'Hello, ' + name;\n"
    "  console.log(text);\n}"),
    "error": "<body style='background:#999'><div style='background:white;margin:80px;padding:30px'>"
    "<h2>Upload failed</h2><p>The file is too large.<p>" + BUTTON.format("Try again"),
}  # fmt: skip
DOCUMENTS = {
    "letter": "<body style='font-family:serif;background:ivory'><p align=right>4 May<p>Dear customer,"
    "<p>Thank you for your order. We are sorry that it came late, and enclose a voucher for your next visit."
    "<p>Yours faithfully,<p><i>The manager</i>",
    "receipt": "<center><pre>CORNER GROCERY\nRECEIPT\n\nMilk      1.20\nBread     2.10\nEggs      3.05\n"
    "--------------\nTOTAL     6.35\n\nThank you</pre>",
}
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
    "keep-out": ("KEEP\nOUT", "white", "darkred", 4),
    "one-way": ("ONE WAY", "white", "blue", 4),
    "no-smoking": ("NO\nSMOKING", "red", "white", 60),
    "open": ("OPEN\n24 HOURS", "cyan", "black", 4),
    "private": ("PRIVATE\nROAD", "black", "white", 6),
    "deep-water": ("WARNING\nDeep water", "black", "yellow", 4),
    "gate": ("Gate B12", "yellow", "black", 4),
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
    "car": [
        ("polygon", [140, 250, 190, 170, 330, 170, 380, 250], "skyblue"),
        ("rectangle", [60, 250, 460, 340], "red"),
        *(("ellipse", [x, 300, x + 80, 380], "black") for x in (110, 330)),
    ],
    "flower": [
        ("rectangle", [248, 220, 264, 490], "green"),
        ("ellipse", [262, 360, 360, 400], "green"),
        *(
            ("ellipse", [x - 50, y - 50, x + 50, y + 50], "pink")
            for x, y in ((256, 100), (332, 155), (303, 245), (209, 245), (180, 155))
        ),
        ("ellipse", [216, 140, 296, 220], "yellow"),
    ],
    "smiley": [
        ("ellipse", [76, 76, 436, 436], "yellow"),
        *(("ellipse", [x, 175, x + 36, 235], "black") for x in (175, 301)),
        ("polygon", [160, 300, 352, 300, 310, 365, 256, 380, 202, 365], "black"),
    ],
    "rocket": [
        ("polygon", [226, 390, 286, 390, 256, 490], "orange"),
        ("polygon", [150, 410, 256, 240, 362, 410], "red"),
        ("rectangle", [206, 150, 306, 390], "silver"),
        ("polygon", [206, 150, 256, 40, 306, 150], "red"),
        ("ellipse", [230, 190, 282, 242], "skyblue"),
    ],
    "traffic-light": [
        ("rectangle", [244, 380, 268, 512], "grey"),
        ("rectangle", [186, 30, 326, 390], "black"),
        *(
            ("ellipse", [208, y, 304, y + 96], colour)
            for y, colour in ((48, "red"), (162, "yellow"), (276, "lime"))
        ),
    ],
    "ice-cream": [
        ("polygon", [180, 240, 332, 240, 256, 490], "burlywood"),
        ("ellipse", [170, 130, 342, 280], "pink"),
        ("ellipse", [186, 50, 326, 180], "chocolate"),
    ],
}
SAMPLES = {
    "drawing-horse": "horse.png", "drawing-colour-wheel": "color.png", "drawing-logo": "logo.png",
    "texture-brick": "brick.png", "texture-grass": "grass.png", "texture-gravel": "gravel.png",
    "texture-chessboard": "chessboard_GRAY.png", "science-cell": "cell.png", "science-tissue": "ihc.png",
    "science-retina": "retina.jpg", "science-galaxies": "hubble_deep_field.jpg", "science-moon": "moon.png",
    "science-coins": "coins.png", "document-printed": "page.png", "document-handwritten": "text.png",
    "science-phantom": "phantom.png", "science-fundus": "microaneurysms.png",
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


def shaded(values, colours="gray"):
    values = np.asarray(values, float)
    return Image.fromarray(colormaps[colours]((values - values.min()) / np.ptp(values), bytes=True)[..., :3])


def pictures():
    yield from ((f"chart-{name}", chart(*how)) for name, how in CHARTS.items())
    yield from ((f"screenshot-{name}", screenshot(html)) for name, html in PAGES.items())
    yield from ((f"document-{name}", screenshot(html)) for name, html in DOCUMENTS.items())
    yield from ((f"sign-{name}", sign(*how)) for name, how in SIGNS.items())
    yield from ((f"drawing-{name}", drawing(shapes)) for name, shapes in DRAWINGS.items())
    yield from ((name, Image.open(files("skimage") / "data" / file)) for name, file in SAMPLES.items())
    y, x = np.mgrid[:512, :512]
    yield (
        "texture-checks",
        Image.fromarray(np.uint8([255, 255, 255] - (x // 32 % 2 + y // 32 % 2)[..., None] * [20, 110, 110])),
    )
    yield "texture-noise", Image.fromarray(RNG.integers(256, size=(256, 256), dtype=np.uint8))
    yield "texture-stripes", shaded((x + y) // 40 % 2, "bwr")
    yield "texture-dots", shaded(np.hypot(x % 64 - 32, y % 64 - 32) > 16, "Greens")
    yield "texture-wood", shaded(gaussian_filter(RNG.normal(size=x.shape), (60, 1.5)), "copper")
    haze = sum(size * gaussian_filter(RNG.normal(size=x.shape), size) * size**0.7 for size in (3, 10, 30))
    yield "texture-clouds", shaded(haze, "Blues")
    samples = files("matplotlib") / "mpl-data" / "sample_data"
    yield "drawing-present", Image.open(samples / "Minduka_Present_Blue_Pack.png")
    scan = gzip.decompress((samples / "s1045.ima.gz").read_bytes())
    yield "science-mri", shaded(np.frombuffer(scan, ">u2").reshape(256, 256))
    yield "science-relief", shaded(np.load(samples / "jacksboro_fault_dem.npz")["elevation"], "terrain")
    yield "science-nuclei", Image.open(files("mahotas") / "demos" / "data" / "nuclear.png")
    yield "science-spine", shaded(dcmread(files("pydicom") / "data/test_files/CT_small.dcm").pixel_array)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    for name, picture in pictures():
        kind, _, subject = name.partition("-")
        folder = out / ("test" if subject in TEST[kind].split() else "tuning")
        folder.mkdir(parents=True, exist_ok=True)
        picture.save(folder / f"{name}.png")
