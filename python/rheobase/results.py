"""What jobs give back, and how it looks in a notebook."""

import os
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .errors import optional, refusal

SHOWN_ROWS = 30
SHOWN_LETTERS = 120


class Report(dict[str, Any]):
    """The object that a command's `--json` prints. Its keys are attributes too."""

    def __getattr__(self, key: str) -> Any:
        try:
            return self[key]
        except KeyError:
            raise AttributeError(f"the report has no {key!r}, only {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def _repr_html_(self) -> str:
        return _html(self)


class Table(dict[str, NDArray[Any]]):
    """Arrays of one length, by the names of their columns."""

    def to_pandas(self) -> Any:
        """The table as a `pandas.DataFrame`."""
        return optional("pandas").DataFrame(dict(self))

    def _repr_html_(self) -> str:
        rows = zip(*(column[:SHOWN_ROWS].tolist() for column in self.values()), strict=True)
        return html_table(list(self), rows, max(map(len, self.values()), default=0))


class Picture(bytes):
    """A PNG image, which a notebook shows."""

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes the image. A file that exists needs `force`."""
        if Path(path).suffix.lower() != ".png":
            raise refusal(f"{path} would hold a PNG image", "end the name in .png")
        try:
            with Path(path).open("wb" if force else "xb") as file:
                file.write(self)
        except FileExistsError:
            raise exists(path) from None

    def _repr_png_(self) -> bytes:
        return bytes(self)

    def __repr__(self) -> str:
        return f"<Picture of {len(self):,} bytes>"


def exists(path: str | os.PathLike[str]) -> Exception:
    return refusal(f"{path} exists", "choose another name, or add `force=True` to replace it")


def html_table(header: Sequence[str], rows: Iterable[Iterable[Any]], count: int = 0) -> str:
    """A table in which all text stays text. `count` is how many rows there would be in all."""
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    lines = ["".join(f"<td>{_html(cell)}</td>" for cell in row) for row in rows]
    if count > len(lines):
        lines.append(f'<td colspan="{max(len(header), 2)}">and {count - len(lines):,} more</td>')
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in [head, *lines] if line) + "</table>"


def _html(item: Any) -> str:
    if isinstance(item, Mapping):
        rows = list(item.items())[:SHOWN_ROWS]
        if rows and all(isinstance(row, Mapping) for _, row in rows):
            return _records([{"": name, **row} for name, row in rows], len(item))
        return html_table([], [row for row in rows if not _is_empty(row[1])], len(item) if len(item) > len(rows) else 0)
    if isinstance(item, list) and item and isinstance(item[0], Mapping):
        return _records(item[:SHOWN_ROWS], len(item))
    text = _text(item)
    return escape(text if len(text) <= SHOWN_LETTERS else text[:SHOWN_LETTERS] + "…")


def _is_empty(item: Any) -> bool:
    return item is None or (isinstance(item, list | dict) and not item)


def _records(records: list[Any], count: int) -> str:
    keys = list(dict.fromkeys(key for record in records for key in record if not _is_empty(record[key])))
    return html_table(keys, ([record.get(key) for key in keys] for record in records), count)


def _text(item: Any) -> str:
    if isinstance(item, list):
        return ", ".join(f"[{_text(it)}]" if isinstance(it, list) else _text(it) for it in item[:SHOWN_LETTERS])
    if isinstance(item, float):
        return f"{item:.4g}"
    return "" if item is None else f"{item:,}" if type(item) is int else str(item)
