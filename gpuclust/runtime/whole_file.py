"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def unfinished_files(path: Path) -> list[Path]:
    """What writers of `path` left when they were killed, or are writing now."""
    return [file for file in path.parent.iterdir() if file.name.startswith(_prefix(path))]


def _prefix(path: Path) -> str:
    return f".{path.stem[:100]}.unfinished-"


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a temporary name with the same suffix. That file replaces `path` once it is on disk."""
    target = Path(path).resolve()  # a symbolic link stays one
    temporary = target.with_name(_prefix(target) + secrets.token_hex(4) + Path(path).suffix)
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
