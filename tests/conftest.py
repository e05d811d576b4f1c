import os
import shutil

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("TRITON_INTERPRET", "1")  # Triton's kernels then run on the CPU

import pytest
from hypothesis import settings
from support.cache import build_cached
from support.commands import GREEDY, SMALL_RUN, run_command, run_tgtda

from fairseq_tgtda.data.synthetic import write_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def text(tmp_path_factory):
    """{train,valid,test}.{en,xx}, from the synthetic grammar."""
    return build_cached(tmp_path_factory, "text", lambda directory: write_corpus(directory, pairs=300, held_out=12))


@pytest.fixture(scope="session")
def data(tmp_path_factory, text):
    """The same, binarised by fairseq-preprocess alone."""
    flags = [word for name in ("train", "valid", "test") for word in (f"--{name}pref", text / name)]
    return build_cached(
        tmp_path_factory,
        "bin",
        lambda directory: run_command(
            "fairseq-preprocess -s en -t xx --joined-dictionary", *flags, "--destdir", directory
        ),
    )


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A finished run of the demo recipe. Tests must not change it."""
    return build_cached(tmp_path_factory, "demo", lambda directory: run_tgtda("recipe demo --out", directory))


@pytest.fixture(scope="session")
def exports(tmp_path_factory, demo):
    def build(directory):
        for name, flags in (("plain", ""), ("fp32", "--format ctranslate2"), ("int8", "--format ctranslate2 --int8")):
            run_tgtda("export", demo, flags, "--out", directory / name)

    return build_cached(tmp_path_factory, "exports", build)


@pytest.fixture
def corpus_flags(text):
    return ["-s", "en", "-t", "xx", "--train", text / "train", SMALL_RUN, GREEDY]
