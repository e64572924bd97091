"""A row for each local image that a page shows."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from capmend.errors import CapmendError
from capmend.formats.discovery import PAGE_SUFFIXES, is_image, split_suffix, why_unread
from capmend.formats.limits import BadRow, cause_of, checked_caption, read_whole
from capmend.formats.pages.html import HtmlPage
from capmend.formats.pages.markdown import MarkdownPage
from capmend.formats.pages.page import Page
from capmend.formats.pages.templates import TEMPLATE
from capmend.formats.places import Place
from capmend.formats.records import UNFOLLOWED, Dataset, ReadOptions, Row, counted

_HOLDERS: dict[str, Callable[[bytes], Page]] = {"html": HtmlPage, "markdown": MarkdownPage}
_REMOTE = re.compile(r"//|[a-z][a-z0-9+.-]+:", re.IGNORECASE)
_LONGEST_NAME = 255  # characters of an address, which may hold a whole image
_HIGHEST_TOP = 4  # folders above what was named, as for content/blog/2020/post/index.md
_SERVED_FOLDERS = ("", "static", "public", "assets")  # where site generators keep what they serve from `/`


def read(folder: Path, names: Sequence[str], options: ReadOptions) -> Dataset:
    reader = _Reader(folder, options)
    dataset, kinds, seen = reader.dataset, set(), set()
    for name in sorted(names, key=lambda name: (folder / name).is_symlink()):
        path = folder / name
        if path.resolve() in seen:  # a link to a page that is here by its own name
            continue
        seen.add(path.resolve())
        kind = PAGE_SUFFIXES.get(split_suffix(name)[1]) or options.format or ""
        kinds.add(kind)
        try:
            dataset.rows += list(reader.rows(path, _HOLDERS.get(kind, HtmlPage)))
        except (CapmendError, OSError) as error:
            dataset.problems.append(f"{path}: {cause_of(error)}")
    dataset.format = kinds.pop() if len(kinds) == 1 else "pages"
    if reader.left_alone:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in reader.left_alone.items())
        dataset.notes.append(f"images left alone: {counts}")
    dataset.notes += [counted(why, where) for why, where in reader.unread.items()]
    return dataset


class _Reader:
    def __init__(self, folder: Path, options: ReadOptions) -> None:
        self.folder, self.options = folder, options
        self.dataset = Dataset(folder, "pages", [])
        self.left_alone: Counter[str] = Counter()
        self.unread: dict[str, list[str]] = {}

    def rows(self, path: Path, holder: Callable[[bytes], Page]) -> Iterator[Row]:
        data = read_whole(path, "page")
        line, position = 1, 0
        for number, shown in enumerate(holder(data).images):
            line, position = line + data.count(b"\n", position, shown.start), shown.start
            location = unquote(re.split("[?#]", shown.source)[0]).replace("\\", "/")
            is_templated = TEMPLATE.search(shown.source) or shown.source.startswith("{")
            if is_templated and self.options.find_images:  # alt text alone can be read without its image
                self.unread.setdefault(f"{UNFOLLOWED}, as a template names them", []).append(f"{path}:{line}")
                continue
            if (reason := _why_not_local(shown.source)) and self.options.find_images:
                self.left_alone[reason] += 1
                continue
            candidates = list(self._candidates(path, location))
            image = next((one for one in candidates if is_image(one.name) and os.path.isfile(one)), None)
            if shown.left_alone:
                self.left_alone[shown.left_alone] += 1
                self.dataset.left_alone += [image] if image else []
                continue
            if (why := why_unread(location)) and self.options.find_images:
                self.unread.setdefault(f"images not read, as {why}", []).append(f"{path}:{line}")
                continue
            try:
                caption = checked_caption(shown.alt)
            except BadRow as error:
                self.dataset.problems.append(f"{path}:{line}: {error}")
                continue
            name = Path(os.path.relpath(image or candidates[0], self.folder)).as_posix()
            if reason or is_templated:
                name, image = shown.source[:_LONGEST_NAME] or f"{path.name}:{line}", None
            place = Place(path, "page", holder, (number, shown.source), [caption], line)
            inside = image and image.resolve().is_relative_to((self.options.images or self.folder).resolve())
            extra = {"page": path.as_posix(), "line": line}
            yield Row(name, caption, image, extra=extra, outside=not inside, places=(place,))

    def _candidates(self, page: Path, location: str) -> Iterator[Path]:
        """A path from `/` counts from the site's top, which is `--images` or a folder above the page."""
        given = [self.options.images] if self.options.images else []
        above = [self.folder / one for one in reversed(page.relative_to(self.folder).parents)]
        above += [self.folder.joinpath(*[".."] * height) for height in range(1, _HIGHEST_TOP + 1)]
        if location.startswith("/"):
            tops = given + [top / served for top in above for served in _SERVED_FOLDERS]
        else:  # Hugo serves post.md as post/, and looks in its assets too
            hugo = [top.parent / "assets" for top in page.absolute().parents if top.name == "content"]
            tops = [page.parent, *given, page.with_suffix(""), *hugo]
        return (Path(os.path.normpath(top / location.lstrip("/"))) for top in tops)


def _why_not_local(source: str) -> str | None:
    if not source:
        return "with no source"
    if source.lower().startswith("data:"):
        return "held in the page itself"
    return "remote (never fetched)" if _REMOTE.match(source) else None
