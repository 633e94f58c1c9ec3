"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a temporary name with the same suffix. That file replaces `path` once it is on disk."""
    target = Path(path).resolve()  # a symbolic link stays one
    # The name itself may be as long as a name can be.
    prefix = f".unfinished-{xxhash.xxh64_hexdigest(os.fsencode(target.name))}-"
    for left in target.parent.glob(f"{prefix}*"):  # by a writer that was killed, and may be vast
        with suppress(OSError):
            left.unlink()
    temporary = target.with_name(prefix + secrets.token_hex(4) + Path(path).suffix)
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
