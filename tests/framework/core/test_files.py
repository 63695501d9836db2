"""Text is read as people save it, and no output is left half written."""

import errno
import os
import stat

import pytest

from fewvox.core.errors import InputError
from fewvox.core.files import atomic_write, check_writable, read_text


def test_read_text(tmp_path):
    with pytest.raises(InputError, match=r"a\.toml: no such file"):
        read_text(path := tmp_path / "a.toml")
    path.write_bytes("\ufeffa = 'é'\r\nb = 2".encode())
    assert read_text(path) == "a = 'é'\nb = 2"
    path.write_bytes("é".encode("latin-1"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_text(path)


def test_a_file_is_replaced_whole_through_a_link_and_keeps_its_permissions(tmp_path):
    (real := tmp_path / "real.csv").write_text("old")
    real.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(real)
    with atomic_write(link) as temporary:
        temporary.write_text("new")
        assert (temporary.suffix, real.read_text()) == (".csv", "old")
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, real]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    def write():
        with atomic_write(path) as temporary:
            temporary.write_text("half")
            raise failure

    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(raised):
        write()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.csv": "old"}


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with atomic_write(pipe) as target:
        assert target == pipe
    assert pipe.is_fifo()


def test_check_writable(tmp_path):
    check_writable(tmp_path / "a.csv")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(InputError, match="there is no folder"):
        check_writable(tmp_path / "gone" / "a.csv")
    with pytest.raises(InputError, match="is a folder"):
        check_writable(tmp_path)
