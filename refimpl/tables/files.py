"""Bytes to text, and output that is written whole or not at all."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 200_000_000
OTHER_ENCODINGS = ["utf_16", "cp1252", "gb18030"]
_CONTROL = re.compile(b"[\x01-\x08\x0e-\x19]")


def read_bytes(path: PathLike) -> bytes:
    """A file's contents, unless it is past the size limit."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe, which shows its size only when read
        if size <= MAX_FILE_BYTES and len(data := file.read(size or MAX_FILE_BYTES + 1)) <= MAX_FILE_BYTES:
            return data
    raise ValueError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """A file's text, from UTF-8, UTF-16, cp1252 or GB18030, or from the encoding given."""
    return as_utf8(read_bytes(path), path, encoding)[0].decode()


def as_utf8(data: bytes, path: PathLike, encoding: str | None = None) -> tuple[bytes, str]:
    """The text in the bytes of the file at `path`, and the encoding that was taken."""
    taken = "utf-8"
    if encoding or not data.isascii():
        text, taken = _decode(data, path, encoding)
        data = text.removeprefix("\ufeff").encode(errors="replace")
    if b"\0" in data or len(_CONTROL.findall(data[:1000])) > len(data[:1000]) / 20:
        tried = encoding or "UTF-8, UTF-16, cp1252 or GB18030"
        raise ValueError(f"{path} holds bytes that are not text in {tried}; if it is text, name its --encoding")
    return data, taken


def _decode(data: bytes, path: PathLike, encoding: str | None) -> tuple[str, str]:
    try:
        return data.decode(encoding or "utf-8"), encoding or "utf-8"
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; some names are utf-8, cp1251 and shift_jis") from None
    except UnicodeError as error:
        if encoding:
            raise ValueError(f"{path} is not text in {encoding}: {error}") from None
    from charset_normalizer import from_bytes

    # Tables score as a mess beside prose, so no score rules a reading out. `°C` scores the same as a Chinese sign.
    readings = from_bytes(data, cp_isolation=OTHER_ENCODINGS, threshold=float("inf"))
    best = min(readings, key=lambda reading: (reading.chaos, reading.encoding != "cp1252"), default=None)
    return ("\0", "") if best is None else (str(best), best.encoding.replace("_", "-"))


def refuse_replacing(out: Path, *read: PathLike, what: str = "being read") -> None:
    """Raise if `out` is one of the files that are being read, under whatever name."""
    if out.exists() and any(os.path.exists(source) and out.samefile(source) for source in read):
        raise ValueError(f"the output would overwrite {out}, which is {what}; name another file")


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its destination first, then move them all into place. Text is written as UTF-8.

    A file keeps its permissions. A link, a pipe or a device is written into, after the drafts are safe.
    """
    for path in filter(Path.is_dir, contents):
        raise ValueError(f"cannot write {path}: it is a folder")
    data = {path: content.encode() if isinstance(content, str) else content for path, content in contents.items()}
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.part") for path in data if _can_replace(path)}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                draft.touch(0o600)
                shutil.copymode(path, draft)
            draft.write_bytes(data[path])
        for path in data.keys() - drafts.keys():
            path.write_bytes(data[path])
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        cause = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise OSError(f"cannot write {path}: {cause}") from None
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()


def _can_replace(path: Path) -> bool:
    return not path.is_symlink() and (not path.exists() or (path.is_file() and path.stat().st_nlink == 1))
