import pytest

from gpuclust.cli.files.dataset import read_dataset
from gpuclust.cli.files.options import FileOptions


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Read a file in an empty folder, after writing `content` to it if that is given."""
    monkeypatch.chdir(tmp_path)

    def read(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset(FileOptions(tmp_path / name, **options))

    return read
