"""How fast a folder of photos is listed with the captions inside them, and a table's rows are matched.

    python benchmarks/listing.py [--photos 100000]

Each photo is a link to one 3 MB file with the metadata that a photo editor leaves, so the page cache is warm.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

from capmend.formats import read_captions

CAPTION = "A red motorcycle parked in a garage."
IN_A_FOLDER = 1000
DEVELOP_SETTINGS = 150  # about as many as Lightroom stores in a photo's XMP
OTHER_FORMATS_SHARE = 10  # a tenth as many photos as JPEG


def photo(path: Path) -> None:
    settings = " ".join(f'crs:Setting{number}="+0.25"' for number in range(DEVELOP_SETTINGS))
    packet = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" {settings}/>'
        "</rdf:RDF></x:xmpmeta>"
    )
    side = 1000 if path.suffix in (".png", ".tif") else 1600
    noise = np.random.default_rng(0).integers(0, 255, (side, side, 3), dtype=np.uint8)
    Image.fromarray(noise).save(path, quality=95, xmp=packet.encode())
    fields = [
        f"-{name}={CAPTION}" for name in ("EXIF:ImageDescription", "IPTC:Caption-Abstract", "XMP:Description")
    ]
    subprocess.run(["exiftool", "-q", "-m", "-overwrite_original", *fields, path], check=True)


def rate(path: Path, count: int) -> float:
    started = time.process_time()
    rows = read_captions(path).rows
    seconds = time.process_time() - started
    assert len(rows) == count and all(row.caption == CAPTION and row.image for row in rows)
    return count / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=100_000)
    photos = parser.parse_args().photos
    pillow_heif.register_heif_opener()
    for suffix in (".jpg", ".png", ".webp", ".tif", ".heic"):
        count = photos if suffix == ".jpg" else photos // OTHER_FORMATS_SHARE
        with tempfile.TemporaryDirectory() as name:
            top = Path(name)
            photo(original := top / f".original{suffix}")
            for number in range(count):
                path = top / str(number // IN_A_FOLDER) / f"{number}{suffix}"
                if number % IN_A_FOLDER:
                    path.hardlink_to(path.with_stem(str(number - number % IN_A_FOLDER)))
                else:
                    path.parent.mkdir()
                    shutil.copy(original, path)
            print(f"{count:,} {suffix} photos: {rate(top, count):,.0f} a CPU second")

    count = photos // OTHER_FORMATS_SHARE
    with tempfile.TemporaryDirectory() as name:
        for number in range(count):
            Path(name, f"p{number}").mkdir()
            Path(name, f"p{number}", "main.jpg").touch()
        rows = "".join(f"C:\\shop\\p{number}\\main.jpg,{CAPTION}\n" for number in range(count))
        (table := Path(name, "captions.csv")).write_text(f"image,caption\n{rows}")
        print(f"{count:,} rows whose images share one name: {rate(table, count):,.0f} a CPU second")


if __name__ == "__main__":
    main()
