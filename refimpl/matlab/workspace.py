"""Saved workspaces (`.mat`). SciPy decodes them; here each value gets the name that MATLAB would call it by.

What SciPy cannot decode, recent releases' objects and the v7.3 format, goes to recent_formats.py.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from refimpl.matlab.recent_formats import decoding, read_recent
from refimpl.numerics.checks import Array, as_array
from refimpl.tables.files import PathLike, read_bytes

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_NESTING = 6  # structs and cells within each other that a search looks into
HEADER, MATRIX, COMPRESSED = 128, 14, 15  # the header's length and two element types, from the MAT-file format
HDF5_VERSION = (b"\x00\x02IM", b"\x02\x00MI")  # how the header of a v7.3 file ends, in either byte order
COMPLEX = 0x800  # the flag of a matrix with an imaginary part
PARTS = {1: 3, 2: 5, 3: 6, 5: 6, 16: 3}  # of a cell, struct, object, sparse matrix and function; other classes have 4
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}


@dataclass(frozen=True, eq=False)
class Item:
    """A value in a workspace. Whatever is asked of it and is not there gives an error with its name."""

    name: str
    value: Any

    @property
    def fields(self) -> list[str]:
        return getattr(self.value, "_fieldnames", [])

    @property
    def empty(self) -> bool:
        return self.value is None or getattr(self.value, "size", 1) == 0 and not self.fields

    def get(self, field: str) -> "Item":
        """A field, which is empty if it is absent."""
        return Item(f"{self.name}.{field}", getattr(self.value, field) if field in self.fields else None)

    def __getitem__(self, field: str) -> "Item":
        if field not in self.fields:
            raise ValueError(f"{self.name}.{field} is missing")
        return self.get(field)

    def cells(self, count: int | None = None) -> list["Item"]:
        """The entries of a cell array, row by row. SciPy hands over a lone entry without its cell."""
        if isinstance(self.value, np.ndarray) and self.value.dtype == object and self.value.ndim:
            places = np.ndindex(self.value.shape)
            found = [Item(f"{self.name}{{{','.join(str(k + 1) for k in at)}}}", self.value[at]) for at in places]
        else:
            found = [] if self.empty and count != 1 else [Item(f"{self.name}{{1}}", self.value)]
        if count not in (None, len(found)):
            raise ValueError(f"{self.name} has {len(found)} entries, but should have {count}")
        return found

    def numbers(self, finite: bool = True) -> Array:
        value = np.asarray(self.value.toarray() if hasattr(self.value, "toarray") else self.value)
        if value.dtype.kind not in "fiub":
            raise ValueError(f"{self.name} must hold real numbers")
        return np.atleast_1d(as_array(value, self.name) if finite else value.astype(float))

    def number(self, default: float | None = None) -> float:
        if self.empty and default is not None:
            return default
        if (numbers := self.numbers()).size != 1:
            raise ValueError(f"{self.name} must be one number")
        return numbers.item()

    def text(self, default: str | None = None) -> str:
        if self.empty and default is not None:
            return default
        if not isinstance(self.value, str):
            raise ValueError(f"{self.name} must be a name")
        return self.value


def read_workspace(path: PathLike) -> list[Item]:
    """Every variable, and everything within the structs and cells that are no network or training record."""
    from scipy.io import loadmat

    data = read_bytes(path)
    if data[HEADER - 4 : HEADER] in HDF5_VERSION:
        return _items(read_recent(path, "a v7.3 file", MAX_UNPACKED_BYTES))
    _check_layout(data)
    with decoding():
        items = _items(loadmat(io.BytesIO(data), squeeze_me=True, struct_as_record=False))
    if any(map(_object_class, items)) and not any(map(is_network, items)):
        return _items(read_recent(path, f"a file that holds {contents(items)}", MAX_UNPACKED_BYTES))
    return items


def is_network(item: Item) -> bool:
    return "layers" in item.fields and ("IW" in item.fields or "LW" in item.fields)


def is_record(item: Item) -> bool:
    return "perf" in item.fields and ("epoch" in item.fields or "trainInd" in item.fields)


def contents(items: list[Item]) -> str:
    """What a workspace holds, for a message. An object is named by its class."""
    named = (item for item in items if _object_class(item) or (item.name.isidentifier() and item.name != "None"))
    names = [f"a {kind} object" if (kind := _object_class(item)) else item.name for item in named]
    return ", ".join(names[:12]) + ", ..." * (len(names) > 12) or "nothing"


def _object_class(item: Item) -> str:
    """The class of an object that was left undecoded, or "" for any other value."""
    if type(item.value).__name__ != "MatlabOpaque":
        return ""
    if hasattr(item.value, "classname"):  # as mat-io names it; SciPy lists it among the object's words
        return str(item.value.classname)
    words = [word for word in item.value.item(0) if isinstance(word, bytes | str)] or ["MATLAB"]
    return words[-1].decode("latin-1") if isinstance(words[-1], bytes) else words[-1]


def _items(variables: dict[str, Any]) -> list[Item]:
    return [item for name, value in variables.items() if name[:2] != "__" for item in _within(Item(name, value), 0)]


def _within(item: Item, depth: int) -> Iterator[Item]:
    if isinstance(item.value, np.ndarray) and item.value.dtype == object and not item.value.ndim:
        item = Item(item.name, item.value.item())
    yield item
    if depth < MAX_NESTING and not (is_network(item) or is_record(item)):
        is_cell = isinstance(item.value, np.ndarray) and item.value.dtype == object
        for part in item.cells() if is_cell else map(item.get, item.fields):
            yield from _within(part, depth + 1)


def _check_layout(data: bytes) -> None:
    """Name the formats that cannot be read, and find damage first: SciPy's compiled reader can crash on it."""
    if data[HEADER - 2 : HEADER] not in (b"IM", b"MI"):
        raise ValueError("the header is not that of a MAT-file; in MATLAB or Octave, save the workspace with '-v7'")
    tag, place, count, room = "<II" if data[HEADER - 2] == ord("I") else ">II", HEADER, 0, MAX_UNPACKED_BYTES
    while place < len(data):
        kind, size = struct.unpack(tag, data[place : place + 8].ljust(8, b"\xff"))
        element, count = data[place : place + 8 + size], count + 1
        where = f"variable {count}, at byte {place},"
        if len(element) < 8 + size:
            raise ValueError(f"{where} is cut short")
        try:
            element = zlib.decompressobj().decompress(element[8:], room) if kind == COMPRESSED else element
        except zlib.error:
            raise ValueError(f"{where} is damaged: it cannot be unpacked") from None
        if (room := room - len(element)) <= 0:
            raise ValueError(f"the file unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB; save fewer variables")
        if not _well_formed(element, tag):
            raise ValueError(f"{where} is damaged")
        place += 8 + size


def _well_formed(element: bytes, tag: str) -> bool:
    """Whether every part of a variable has a known type and fits, and every matrix has the parts of its class."""
    place, order = 0, tag[0]
    matrices: list[list[memoryview]] = [[]]  # the plain parts after each matrix's tag: flags, dimensions, name, ...
    while place + 8 <= len(element):
        kind, size = struct.unpack_from(tag, element, place)
        kind, size = (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)  # a small part keeps its data within its tag
        if kind == MATRIX:
            matrices += [[]] * bool(size)
            size = 0
        elif kind in PLAIN_TYPES and place + 8 + size <= len(element):
            matrices[-1].append(memoryview(element)[place + 8 : place + 8 + size])
        else:
            return False
        place += 8 + size + -size % 8
    for parts in matrices[1:]:
        if len(parts) < 3 or len(parts[0]) != 8:
            return False
        flags = struct.unpack(tag, parts[0])[0]
        kind, dimensions = flags & 0xFF, struct.unpack_from(f"{order}{len(parts[1]) // 4}I", parts[1])
        if len(parts) < PARTS.get(kind, 4) + bool(flags & COMPLEX) or (kind <= 4 and len(dimensions) < 2):
            return False
        if kind <= 4 and prod(dimensions) > len(element):  # SciPy would make room for them all before it reads one
            return False
    return True
