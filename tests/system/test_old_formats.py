"""Directories made by the last release of each older format, whose code is taken from this repository's history."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support.cache import build_cached
from support.commands import (
    LAYERS,
    ROOT,
    assert_same_weights,
    capture_error,
    load_weights,
    read_file_lines,
    read_json,
    run_command,
    run_tgtda,
)

from fairseq_tgtda.storage.events import read_validation_losses
from fairseq_tgtda.storage.run_directory import RunDirectory

RELEASES = {1: "817082b", 2: "4415fad", 3: "d4a3823"}
pytestmark = pytest.mark.skipif(
    not shutil.which("git")
    or any(subprocess.run(["git", "-C", ROOT, "cat-file", "-e", each]).returncode for each in RELEASES.values()),
    reason="this copy lacks the git history",
)


@pytest.fixture(scope="session")
def flags(text):
    return ["-s en -t xx --train", text / "train", LAYERS, "--epochs 20 --max-tokens 400 --noise-epochs 0 --out"]


@pytest.fixture(scope="session", params=RELEASES)
def version(request):
    return request.param


@pytest.fixture(scope="session")
def old_release(tmp_path_factory, flags, version):
    """A finished run, its translation of the test set, and its two exports."""

    def build(directory):
        code = directory / "code"
        (code / "bin").mkdir(parents=True)
        run_command("git -C", ROOT, "archive", RELEASES[version], "-o", directory / "code.tar")
        shutil.unpack_archive(directory / "code.tar", code)
        compat = code / ("fairseq_tgtda_compat" if version == 1 else "fairseq_tgtda/compat")
        for name in ("loading.py", "annotations.py", "expressions.py"):  # to import fairseq on today's Python and torch
            (compat / name).write_text(
                run_command("git -C", ROOT, f"show {RELEASES[3]}:fairseq_tgtda/compat/{name}").stdout
            )
        if version == 1:  # its start-up hook replaces the installed one
            removal = "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'tgtda' not in type(f).__module__]"
            (code / "sitecustomize.py").write_text(f"{removal}\n{(compat / 'startup.pth').read_text()}")
        module = "tools.cli" if version == 1 else "cli.main"
        (code / "bin/tgtda").write_text(f"#!{sys.executable}\nfrom fairseq_tgtda.{module} import main\nmain()\n")
        (code / "bin/tgtda").chmod(0o755)
        env = {**os.environ, "PYTHONPATH": str(code), "PATH": f"{code / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        run_command("bash", code / "recipes/corpus.sh", *flags, directory / "run", env=env)
        for name in ("fairseq", "ctranslate2"):
            run_command(
                code / "bin/tgtda", "export", directory / "run", "--format", name, "--out", directory / name, env=env
            )
        for name in ("run", "fairseq", "ctranslate2"):
            files = ["-i", directory / "run/data/raw/test.en", "-o", directory / f"{name}.out"]
            run_command(code / "bin/tgtda", "translate", directory / name, *files, env=env)

    return build_cached(tmp_path_factory, f"format-{version}", build)


def assert_same_but_for_loops(actual, expected):
    """The first release let a weak model repeat itself."""
    distinct = [[list(dict.fromkeys(re.findall(r"\w+", line))) for line in text] for text in (actual, expected)]
    assert distinct[0] == distinct[1] and all(distinct[0])


@pytest.mark.parametrize("name", ["run", "fairseq", "ctranslate2"])
def test_a_run_and_its_exports_translate_as_they_did(old_release, name, version):
    assert read_json(old_release / name / ("data" if name == "run" else "") / "settings.json")["format"] == version
    output = run_tgtda("translate", old_release / name, "-i", old_release / "run/data/raw/test.en").stdout
    assert_same_but_for_loops(output.splitlines(), read_file_lines(old_release / f"{name}.out"))


def test_a_finished_run_is_left_as_it_is_and_still_compares(old_release, flags, tmp_path):
    out = shutil.copytree(old_release / "run", tmp_path / "run")
    assert "Training" not in run_tgtda("recipe corpus", *flags, out).stdout
    assert all(
        (out / name).read_bytes() == (old_release / "run" / name).read_bytes() for name in ("run.json", "scores.json")
    )
    assert "--dropout was 0.1, is now 0.3" in capture_error("tgtda recipe corpus", *flags, out, "--dropout 0.3")
    assert "--system was recommended" in capture_error("tgtda recipe corpus", *flags, out, "--system baseline")
    assert "recommended" in run_tgtda("compare", out).stdout


def test_an_unfinished_run_ends_as_it_would_have(old_release, flags, tmp_path, version):
    results = shutil.ignore_patterns("model.pt", "scores.json", "*.hyp", "finished", "checkpoint_[lb]*")
    out = shutil.copytree(old_release / "run", tmp_path / "run", ignore=results)
    checkpoints = sorted(out.glob("checkpoints/*.pt"), key=lambda path: int(path.stem.rpartition("_")[2]))
    # Format 1's Muon step has another precision, whose effect training amplifies, so it repeats only the last updates.
    start = checkpoints.pop(-1 if version == 1 else 0)
    start_weights = load_weights(start)
    start.rename(out / "checkpoints/checkpoint_last.pt")
    for path in checkpoints:
        path.unlink()
    output = run_tgtda("recipe corpus", *flags, out, "--user-dir", ROOT / "tests/support/torch_blas").stdout
    assert f"Loaded checkpoint at update {150 if version == 1 else 50}" in output
    assert read_validation_losses(RunDirectory(out)) == read_validation_losses(RunDirectory(old_release / "run"))
    if version > 1:
        assert_same_weights(old_release / "run/model.pt", out / "model.pt")
    expected, actual = load_weights(old_release / "run/model.pt"), load_weights(out / "model.pt")
    for name in (name for name, value in expected.items() if value.ndim == 2):
        assert (actual[name] - expected[name]).norm() < 0.05 * (start_weights[name] - expected[name]).norm(), name
    assert_same_but_for_loops(read_file_lines(out / "test.hyp"), read_file_lines(old_release / "run/test.hyp"))


def test_a_run_and_its_fairseq_export_can_be_parents(old_release, text, tmp_path):
    command = ["recipe corpus -s en -t xx --train", text / "train", "--max-update 1 --lr 0 --generate-flags '--beam 5'"]
    run_tgtda(*command, "--from", old_release / "run", "--out", tmp_path / "first")
    assert sorted(read_file_lines(tmp_path / "first/data/raw/test.en")) == sorted(
        read_file_lines(old_release / "run/data/raw/test.en")
    )
    run_tgtda(
        *command, "--from", old_release / "fairseq", "--out", tmp_path / "second"
    )  # it repeats the parent's split
    assert_same_but_for_loops(read_file_lines(tmp_path / "second/test.hyp"), read_file_lines(old_release / "run.out"))
