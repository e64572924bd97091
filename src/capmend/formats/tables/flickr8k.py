"""Flickr8k's and Flickr30k's token files: `name.jpg#0<TAB>caption`, with lists of the splits beside them."""

import re
from itertools import islice
from pathlib import Path

from capmend.formats.limits import BadRow, checked_caption, read_lines
from capmend.formats.places import Place
from capmend.formats.records import Dataset, ReadOptions, Row, SplitName, split_name
from capmend.formats.tables.lines import Lines

_LINE = re.compile(r'"?([^\t#,;"]{1,255}\.\w+)#\d+(?:("?[\s,;])(.*))?', re.DOTALL)
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_SPLIT_LIST = re.compile(r"flickr_?\d+k\.(\w+)images\.txt", re.IGNORECASE)


def recognise(path: Path) -> bool:
    lines = [line.strip() for line in islice(read_lines(path), 20) if line.strip()]
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in lines) >= max(len(lines), 1)


def read(path: Path, options: ReadOptions) -> Dataset:
    dataset = Dataset(path, "flickr8k", [])
    splits = _read_splits(path.parent, dataset.problems)
    filled = ((number, line) for number, line in enumerate(read_lines(path), 1) if line.strip())
    for index, (number, line) in enumerate(filled):
        match = _LINE.fullmatch(line.strip())
        if not match and (not dataset.rows or not line.strip(",; \t\r\n")):  # a title, or an empty row
            continue
        try:
            if not match:
                raise BadRow("not of the form name.jpg#0<TAB>caption")
            name, separator, text = match.groups("")
            # Saved again by a spreadsheet. After a bare tab, only doubled quotes show that.
            quoted = bool(_QUOTED.fullmatch(text) and (separator.strip() or '""' in text))
            if quoted:
                text = text[1:-1].replace('""', '"')
            elif separator == "\t" and "\t" in text.strip():
                raise BadRow("it has more columns than name.jpg#0<TAB>caption")
            caption = checked_caption(text)
            key = index, line.strip()[: match.start(3)]
            as_written = separator == "\t" and not quoted
            places = (Place(path, "table", Lines, key, [caption]),) if as_written else ()
            dataset.rows.append(Row(name, caption and caption.strip(), split=splits.get(name), places=places))
        except BadRow as error:
            dataset.problems.append(f"{path}: line {number}: {error}")
    return dataset


def _read_splits(folder: Path, problems: list[str]) -> dict[str, SplitName]:
    splits: dict[str, SplitName] = {}
    for path in sorted(folder.iterdir()):
        if (match := _SPLIT_LIST.fullmatch(path.name)) and (split := split_name(match[1])):
            for name in filter(None, map(str.strip, read_lines(path))):
                if (first := splits.setdefault(name, split)) != split:
                    problems.append(
                        f"{name} leaks between splits: listed in {first} and {split}, kept in {first}"
                    )
    return splits
