"""`tgtda translate`, `tgtda export` and `Translator` on the demo's model."""

import hashlib
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import ROOT, capture_error, run_command, run_tgtda

from fairseq_tgtda import Translator
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.export import export_model
from fairseq_tgtda.inference.output_guard import require_unreserved_output

SENTENCE = "the happy giants follow the frogs."


def test_the_benchmark_finds_every_kind_of_span_in_every_output(demo, exports):
    dev_paths = [demo / f"data/raw/valid.{language}" for language in ("en", "xx")]
    command = [sys.executable, ROOT / "benchmarks/sentences.py", exports / "fp32", "--lines 12 --dev", *dev_paths]
    table = run_command(*command).stdout
    assert table.count("12 of 12 survive") == table.count(" survive") >= 20
    assert "12 of 12 in capitals" in table


def test_both_engines_keep_spans_frames_and_line_breaks(demo, exports):
    text = "  - the <b>happy</b> giants follow -14 frogs?\n\n2) a robot of Acme feeds %s."
    for directory in (demo, exports / "fp32"):
        (output,) = Translator(directory, protect="robot of Acme").translate([text])
        first, blank, last = output.split("\n")
        assert first.startswith("  - ") and first.endswith("?") and blank == "" and last.startswith("2) ")
        assert [output.count(span) for span in ("<b>", "</b>", "-14", "robot of Acme", "%s")] == [1] * 5
        assert "giants" not in output


def test_a_pipe_is_answered_line_by_line(exports):
    command = ["tgtda", "translate", exports / "fp32", "--protect", "frogs"]
    expected = Translator(exports / "fp32", protect="frogs").translate([SENTENCE])[0]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ThreadPoolExecutor(1) as executor, subprocess.Popen(command, text=True, **pipes) as process:
        for indentation in ("", "\t"):
            print(indentation + SENTENCE, file=process.stdin, flush=True)
            assert executor.submit(process.stdout.readline).result(timeout=120) == f"{indentation}{expected}\n"
        process.stdout.close()  # the command must then exit cleanly, although its input is still open
        print(SENTENCE, file=process.stdin, flush=True)
        assert process.wait(timeout=120) == 141
        assert process.stderr.read() == ""


def test_no_file_of_a_model_can_be_the_output(demo, exports, tmp_path):
    export = shutil.copytree(exports / "fp32", tmp_path / "export")
    model = (export / "model.bin").read_bytes()
    assert "is a file of the model" in capture_error("tgtda translate", export, "-o", export / "model.bin", input="a")
    assert (export / "model.bin").read_bytes() == model
    (tmp_path / "link").symlink_to(export / "codes")
    run_files = [path for path in demo.rglob("*") if path.is_file() and path.parent.name != "synthetic"]
    for path in [*export.iterdir(), *(exports / "plain").iterdir(), *run_files, tmp_path / "link"]:
        with pytest.raises(UserError, match="is a file of the model"):
            require_unreserved_output(path, [export, demo])
    for _ in ("new", "existing"):
        run_tgtda("translate", export, "-o", export / "output.txt", input=SENTENCE)


def test_a_checkpoint_may_be_a_string(demo):
    expected = Translator(demo).translate([SENTENCE])
    assert Translator(str(demo), checkpoint=str(demo / "model.pt")).translate([SENTENCE]) == expected
    with pytest.raises(UserError, match=r"checkpoint x\.pt: no such file"):
        Translator(demo, checkpoint="x.pt")


@pytest.mark.parametrize("flag", ["--nbest 2000", "--beam 1000000"])
def test_an_excessive_beam_is_refused(exports, flag):
    assert "up to 256" in capture_error("tgtda translate", exports / "fp32", flag, input=SENTENCE)


def test_an_export_holds_no_rare_word_and_translates_as_its_run(text, corpus_flags, tmp_path):
    secrets = ["Wexbury", "Qopzik", "kq77Zx31"]
    private = tmp_path / "private.tsv"
    private.write_text("the {0} {1} follows {2}.\t{0} {1} {2} sekent.\n".format(*secrets) * 20)
    flags = [private if flag is None else flag for flag in [*corpus_flags[:6], None, *corpus_flags[6:]]]
    sets = ["--valid", text / "valid", "--test", text / "test", "--both-directions --bpe-merges 2000"]
    run_tgtda("recipe corpus", *flags, *sets, "--out", tmp_path / "run")
    assert "Q@@ o@@ p@@ z@@" in (tmp_path / "run/data/train.src").read_text()
    lines = [SENTENCE.upper(), "the Wexbury Qopzik follows the wolf."]
    expected = Translator(tmp_path / "run", source="en", keep="unknown").translate(lines)
    export = export_model(tmp_path / "run")
    assert Translator(export, source="en", keep="unknown").translate(lines) == expected
    assert not (export / "trained.bin").exists()
    for path in export.iterdir():
        content = path.read_bytes().lower().replace(b" ", b"")
        for secret in [*secrets, hashlib.sha256(private.read_bytes()).hexdigest()]:
            assert secret.lower().encode() not in content, path
