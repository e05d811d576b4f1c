"""No clean-up of a run directory touches a file of the user's."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_tgtda.config.run import DownloadConfig
from fairseq_tgtda.pipeline.downloads import fetch_text
from fairseq_tgtda.pipeline.training import archive_diverged_run
from fairseq_tgtda.storage.run_directory import RunDirectory
from fairseq_tgtda.utils.files import write_lines

DIRECTORY_NAMES = st.sampled_from(["dev", "generated", "diverged", "diverged-2", "diverged-3", "scratch", "synthetic"])
FILE_NAMES = st.sampled_from(["train.en", "train.log", "model.pt", "checkpoint_last.pt", "part0"])


@settings(max_examples=15)
@given(st.sets(st.tuples(DIRECTORY_NAMES, FILE_NAMES), min_size=3))
def test_archiving_and_cleaning_keep_every_user_file(user_files):
    with tempfile.TemporaryDirectory() as directory:
        run = RunDirectory(Path(directory))
        for parts in user_files:
            write_lines(run.path.joinpath(*parts), parts)
        for attempt in ("first", "second"):
            write_lines(run.last_checkpoint, [attempt])
            write_lines(run.scratch / "intermediate", [])
            archive_diverged_run(run)
            run.clear_scratch()
        assert all(tuple(run.path.joinpath(*parts).read_text().split()) == parts for parts in user_files)
        assert {"first\n", "second\n"} <= {path.read_text() for path in run.path.glob("diverged*/checkpoint_last.pt")}
        assert not run.scratch.exists()


def test_the_demo_corpus_does_not_replace_an_edited_file(tmp_path):
    write_lines(tmp_path / "test.en", ["edited"])
    options = {"user_directory": None, "mirror": None, "checksums": {}, "archives": {}}
    fetch_text(DownloadConfig(cache_directory=tmp_path, is_synthetic=True, **options))
    assert (tmp_path / "test.en").read_text() == "edited\n" and len(list(tmp_path.iterdir())) == 6
