"""Draw a collection unlike everyday photos: charts, each with five captions from templates.

python -m benchmarks.charts FOLDER [--count N] [--seed N]
"""

import argparse
import csv
import math
import random
from pathlib import Path

from PIL import Image, ImageDraw

COLOURS = {
    "red": "#d62728", "blue": "#1f4fd4", "green": "#2ca02c",
    "orange": "#ff8f0e", "purple": "#8437bd", "yellow": "#e8d820",
}  # fmt: skip
KINDS = {
    "bar chart": "{count} {colour} bars",
    "line chart": "a {colour} line",
    "scatter plot": "{colour} points",
    "area chart": "a {colour} region",
}
TRENDS = [
    (lambda x: 0.15 + 0.7 * x, ["rises steadily", "climbs from left to right", "trends upward"]),
    (lambda x: 0.85 - 0.7 * x, ["falls steadily", "declines from left to right", "trends downward"]),
    (lambda x: 0.5, ["stays level", "barely changes", "remains flat"]),
    (lambda x: 0.15 + 0.7 * math.sin(math.pi * x), ["peaks in the middle", "rises and then falls"]),
    (lambda x: 0.85 - 0.7 * math.sin(math.pi * x), ["dips in the middle", "falls and then rises"]),
]
COUNTS = {3: "three", 4: "four", 5: "five", 6: "six"}


class Chart:
    def __init__(self, rng):
        self.dark = rng.random() < 0.4
        self.kind, self.colour = rng.choice(list(KINDS)), rng.choice(list(COLOURS))
        height, self.verbs = rng.choice(TRENDS)
        self.grid = rng.random() < 0.5
        count = rng.randint(3, 6) if self.kind == "bar chart" else rng.randint(12, 30)
        values = [min(1, max(0.04, height(i / (count - 1)) + rng.gauss(0, 0.04))) for i in range(count)]
        self.points = [(30 + 275 * (i + 0.5) / count, 210 - 190 * value) for i, value in enumerate(values)]
        others = [None, *(colour for colour in COLOURS if colour != self.colour)]
        self.threshold = rng.choice(others) if rng.random() < 0.5 else None
        self.level = self.threshold and rng.randint(50, 180)

    def image(self):
        image = Image.new("RGB", (320, 240), "#181818" if self.dark else "white")
        pen, points, fill = ImageDraw.Draw(image), self.points, COLOURS[self.colour]
        for y in range(20, 211, 38) if self.grid else ():
            pen.line([30, y, 305, y], fill="#888")
        if self.kind == "line chart":
            pen.line(points, fill=fill, width=4)
        elif self.kind == "area chart":
            pen.polygon([(points[0][0], 210), *points, (points[-1][0], 210)], fill=fill)
        for x, y in points:
            if self.kind == "bar chart":
                pen.rectangle([x - 95 / len(points), y, x + 95 / len(points), 210], fill=fill)
            elif self.kind == "scatter plot":
                pen.ellipse([x - 4, y - 4, x + 4, y + 4], fill=fill)
        for x in range(30, 300, 20) if self.threshold else ():
            pen.line([x, self.level, x + 11, self.level], fill=COLOURS[self.threshold], width=4)
        pen.line([30, 15, 30, 210, 305, 210], fill="#ddd" if self.dark else "black", width=2)
        return image

    def caption(self, rng):
        kind, colour, line, verb = self.kind, self.colour, self.threshold, rng.choice(self.verbs)
        marks = KINDS[kind].format(colour=colour, count=COUNTS.get(len(self.points)))
        openings = [f"A {colour} {kind} that", f"A {kind} with {marks} that", f"The {colour} {kind}"]
        text = rng.choice([*openings, f"{kind.capitalize()} of {marks} where the value"]) + f" {verb}"
        if line and rng.random() < 0.8:
            text += rng.choice([f" with a dashed {line} threshold line", f" crossed by a {line} dashed line"])
        if rng.random() < 0.6:
            text += f" on a {'dark' if self.dark else 'white'} background"
        if self.grid and rng.random() < 0.4:
            text += " with gridlines"
        return text + "."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    generator = random.Random(arguments.seed)
    with (arguments.folder / "captions.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file_name", "caption"])
        for number in range(arguments.count):
            chart, name = Chart(generator), f"c{number:05}.png"
            chart.image().save(arguments.folder / name)
            table.writerows((name, chart.caption(generator)) for _ in range(5))
