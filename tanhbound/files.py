"""Writes a file whole or not at all, and loads the optional libraries that some formats need."""

from __future__ import annotations

import importlib
import os
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

from tanhbound.errors import InputError, quoted

PathLike = str | os.PathLike[str]


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise InputError(
            f'this needs the {extra} extra: run pip install ".[{extra}]" in the checkout, or pip install {library}'
        ) from None


def suffix_of(path: PathLike, option: str, suffixes: Collection[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise InputError(f"{option}: end the name {quoted(Path(path).name)} in {' or '.join(suffixes)}")
    return suffix


def check_writable(path: PathLike, option: str) -> Path:
    """Refuses a place that cannot be written, before the work that would fill it."""
    try:
        target = Path(path).expanduser().resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"{option}: {quoted(path)} is not a plain file; choose another name")
        if not target.parent.is_dir():
            raise InputError(f"{option}: the folder {quoted(target.parent)} does not exist; make it first")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise InputError(f"{option}: {quoted(path)} may not be written; choose another place")
    except (OSError, RuntimeError) as error:
        raise InputError(f"{option}: cannot write {quoted(path)}: {error}") from None
    return target


def write_whole(path: PathLike, content: bytes, option: str) -> None:
    target = check_writable(path, option)
    draft = target.with_name(f".tanhbound-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{option}: cannot write {quoted(path)}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
