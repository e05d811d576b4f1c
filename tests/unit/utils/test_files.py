import os
import stat
from pathlib import Path

import pytest

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.utils.files import open_output, write_atomically, write_lines


def write_by_path(path, lines):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("".join(line + "\n" for line in lines))


@pytest.mark.parametrize("write", [write_lines, write_by_path])
@pytest.mark.parametrize("mode", ["w", "a"])
@pytest.mark.parametrize("symlink_count", range(3))
def test_a_redirected_descriptor_is_written_at_its_offset(tmp_path, write, mode, symlink_count):
    with (tmp_path / "all.txt").open(mode, buffering=1) as file:
        path = Path(f"/dev/fd/{file.fileno()}")
        for index in range(symlink_count):
            (tmp_path / f"link{index}").symlink_to(path)
            path = tmp_path / f"link{index}"
        file.write("before\n")
        write(path, ["one", "two"])
        file.write("after\n")
    assert (tmp_path / "all.txt").read_text() == "before\none\ntwo\nafter\n"


def test_dev_stdout_is_appended_to(capfd):
    os.write(1, b"before\n")
    write_lines(Path("/dev/stdout"), ["one"])
    assert capfd.readouterr().out == "before\none\n"


@pytest.mark.parametrize("second_name", ["output", "link"])
def test_a_second_writer_is_refused_and_the_first_loses_nothing(tmp_path, second_name):
    (tmp_path / "link").symlink_to("output")
    with open_output(tmp_path / "output") as file:
        print("first", file=file, flush=True)
        for _ in range(2):
            with pytest.raises(UserError, match="another command is writing .*output"):
                write_lines(tmp_path / second_name, ["second"])
    assert (tmp_path / "output").read_text() == "first\n"
    write_lines(tmp_path / second_name, ["third"])
    assert (tmp_path / "output").read_text() == "third\n"
    assert sorted(os.listdir(tmp_path)) == ["link", "output"]


def test_a_failure_keeps_the_old_file_and_a_success_keeps_its_permissions(tmp_path):
    path = tmp_path / "private"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(ZeroDivisionError):
        write_lines(path, (str(1 / divisor) for divisor in (1, 0)))
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["private"]
    write_lines(path, ["new"])
    assert path.read_text() == "new\n" and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_temporary_files_of_a_killed_writer_are_removed(tmp_path):
    (tmp_path / ".output.partial").mkdir()
    (tmp_path / ".output.lock").touch()
    write_lines(tmp_path / "output", ["new"])
    assert os.listdir(tmp_path) == ["output"]


def test_a_directory_is_refused_before_any_line_is_computed(tmp_path):
    lines = iter(["one"])
    with pytest.raises(UserError, match="is a directory"):
        write_lines(tmp_path, lines)
    assert list(lines) == ["one"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_not_replaced(tmp_path):
    (tmp_path / "protected").touch(0o444)
    with pytest.raises(PermissionError, match="protected"):
        write_lines(tmp_path / "protected", ["new"])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_names_the_output_path(tmp_path):
    with pytest.raises(OSError, match="No space left on device: '/dev/full'"):
        write_lines(Path("/dev/full"), ["one"])
    with (
        pytest.raises(OSError, match="No space left on device: '.*/export'"),
        write_atomically(tmp_path / "export"),
    ):
        Path("/dev/full").write_text("one")
