"""Parquet, with images named in a column or held in one."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from capmend.errors import CapmendError, import_extra
from capmend.formats.columns import (
    Record,
    all_keys,
    find_columns,
    free_name,
    image_columns,
    note_columns,
    plain,
)
from capmend.formats.limits import MAX_EMBEDDED, MAX_ROW, BadRow, check_size
from capmend.formats.records import Dataset, ImageSource, ReadOptions
from capmend.formats.tables.json_text import encode

_PICTURES = ("image", "img", "jpg", "jpeg", "png", "webp", "imagebytes", "bytes")
_GROUP = 100  # rows in a row group that holds images, which is read whole


@dataclass(frozen=True, slots=True)
class ImageCell:
    path: Path
    column: str
    group: int
    index: int

    def read_bytes(self) -> bytes:
        cells = _column(self.path, self.path.stat().st_mtime_ns, self.column, self.group)
        value = cells[self.index].as_py()
        return value["bytes"] if isinstance(value, dict) else value


def require_arrow() -> Any:
    import_extra("pyarrow.parquet", "Parquet files", "parquet")
    return sys.modules["pyarrow"]


def read(path: Path, options: ReadOptions) -> Dataset:
    dataset = Dataset(path, "parquet", [])
    with _open(path) as file:
        picture = _picture_column(path, file.schema_arrow, options)
        names = [name for name in file.schema_arrow.names if name != picture]
        if picture:
            options = ReadOptions(caption_column=options.caption_column, find_images=False)
            has_paths = require_arrow().types.is_struct(file.schema_arrow.field(picture).type)
            if not image_columns(names, ReadOptions(image_column="file_name") if has_paths else options):
                names.append("file_name")
        columns = find_columns(path, names, options)
        note_columns(dataset, columns, names)
        digests: dict[str, str] = {}
        for number, (group, index, record) in enumerate(_records(path, file, picture), 1):
            cell = None
            if picture:
                value = record.pop(picture)
                data, stored_path = (
                    (value["bytes"], value.get("path")) if isinstance(value, dict) else (value, None)
                )
                given = record.get(columns.image, stored_path)
                name = "" if given is None else str(given)
                if data:
                    cell = ImageCell(path, picture, group, index)
                    digest = hashlib.sha256(data).hexdigest()[:16]
                    if not name or digests.setdefault(name, digest) != digest:  # a name must mean one image
                        name = f"{digest}-{name}".rstrip("-")
                record[columns.image] = name or f"{path.stem}-row-{number}"
            try:
                for row in columns.rows(record):
                    row.image = cell
                    dataset.rows.append(row)
            except BadRow as error:
                dataset.problems.append(f"{path}: row {number}: {error}")
    return dataset


def load(path: Path) -> tuple[list[tuple[int, Any]], list[str]]:
    with _open(path) as file:
        return list(enumerate((record for _, _, record in _records(path, file, None)), 1)), []


def dump(
    records: Sequence[Record],
    file: BinaryIO,
    images: Sequence[ImageSource | None] = (),
    paths: Sequence[str] = (),
) -> None:
    """Write a table. `images`, if given, and `paths` make Hugging Face's column `image`."""
    arrow = require_arrow()
    names = all_keys(records) or ["file_name", "caption"]
    table = arrow.table({name: _array([record.get(name) for record in records]) for name in names})
    if not images:
        arrow.parquet.write_table(table, file)
        return
    table = table.rename_columns([free_name(name, names) if name == "image" else name for name in names])
    kind = arrow.struct([("bytes", arrow.binary()), ("path", arrow.string())])
    described = {"huggingface": '{"info": {"features": {"image": {"_type": "Image"}}}}'}
    schema = table.schema.append(arrow.field("image", kind)).with_metadata(described)
    with arrow.parquet.ParquetWriter(file, schema) as writer:
        for start in range(0, len(records), _GROUP):
            part = slice(start, start + _GROUP)
            cells = [
                image and {"bytes": image.read_bytes(), "path": path}
                for image, path in zip(images[part], paths[part], strict=True)
            ]
            writer.write_table(table[part].append_column("image", arrow.array(cells, kind)))


def _array(values: list[Any]) -> Any:
    """A column of one type, or of text where the values have no type in common that Parquet can store."""
    arrow = require_arrow()
    try:
        array = arrow.array(values)
        if "struct<>" not in str(array.type):
            return array
    except (arrow.ArrowException, OverflowError, UnicodeError):
        pass
    texts = [one if one is None or isinstance(one, str) else encode(one).decode() for one in values]
    return arrow.array([text and text.encode(errors="backslashreplace") for text in texts], arrow.string())


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    arrow = require_arrow()
    with path.open("rb") as stream:  # given a name, Arrow would take some names for URLs
        try:
            texts = [
                field.name
                for field in arrow.parquet.read_schema(stream)
                if str(field.type).endswith("string")
            ]
            yield arrow.parquet.ParquetFile(stream, read_dictionary=texts, pre_buffer=False)
        except (arrow.ArrowException, OSError, UnicodeError) as error:
            raise CapmendError(
                f"{path} is not a readable Parquet file: {' '.join(str(error).split())}"
            ) from error


@lru_cache(maxsize=2)
def _column(path: Path, modified: int, column: str, group: int) -> Any:
    with _open(path) as file:
        return file.read_row_group(group, columns=[column], use_threads=False).column(0)


def _picture_column(path: Path, schema: Any, options: ReadOptions) -> str | None:
    """The column that holds the images themselves, if one does."""
    wanted = (plain(options.image_column),) if options.image_column else _PICTURES
    types = require_arrow().types
    found = [
        field.name
        for field in schema
        if (
            types.is_struct(field.type)
            and field.type.get_field_index("bytes") >= 0
            and not options.image_column
        )
        or (plain(field.name) in wanted and "binary" in str(field.type) and not types.is_list(field.type))
    ]
    if len(found) > 1 and "image" not in found:
        raise CapmendError(f"{path}: the image could be in any of {found}; name one with --image-column")
    return "image" if "image" in found else next(iter(found), None)


def _records(path: Path, file: Any, picture: str | None) -> Iterator[tuple[int, int, Record]]:
    """Each record with its row group and its place there. Sizes are checked before anything is unpacked."""
    for group in range(file.num_row_groups):
        info = file.metadata.row_group(group)
        check_size(f"{path}: row group {group + 1}", info.total_byte_size, MAX_EMBEDDED)
        chunks = map(info.column, range(info.num_columns))
        size = sum(
            chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema.split(".")[0] != picture
        )
        check_size(f"{path}: a row in group {group + 1}", size // max(info.num_rows, 1), MAX_ROW)
        names = [name for name in file.schema_arrow.names if name != picture]
        table = file.read_row_group(group, columns=names, use_threads=False)
        columns = {
            name: _values(column) for name, column in zip(table.column_names, table.columns, strict=True)
        }
        if picture:
            batches = file.iter_batches(_GROUP, row_groups=[group], columns=[picture], use_threads=False)
            columns[picture] = (cell.as_py() for batch in batches for cell in batch.column(0))
        for index, values in enumerate(zip(*columns.values(), strict=True)):
            yield group, index, dict(zip(columns, values, strict=True))


def _values(column: Any) -> Iterator[Any]:
    """A text that is stored once and used in many rows is also held once."""
    for chunk in column.chunks:
        if require_arrow().types.is_dictionary(chunk.type):
            texts = chunk.dictionary.to_pylist()
            yield from (None if index is None else texts[index] for index in chunk.indices.to_pylist())
        else:
            yield from chunk.to_pylist()
