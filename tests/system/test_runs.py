"""Recipes that are stopped, repeated, changed or run at the same time."""

import contextlib
import fcntl
import json
import os
import pty
import re
import resource
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest
import sacrebleu
import torch
from support.cache import build_cached
from support.commands import (
    LAYERS,
    ROOT,
    assert_same_weights,
    capture_error,
    kill_when,
    load_weights,
    read_file_lines,
    read_json,
    read_logged_values,
    run_command,
    run_tgtda,
    split_arguments,
    start_tgtda,
    wait_until,
)

from fairseq_tgtda.cli.run import parse_run_config
from fairseq_tgtda.pipeline.context import RunContext
from fairseq_tgtda.pipeline.dev_scores import format_last_checkpoint_scores
from fairseq_tgtda.storage import checkpoints
from fairseq_tgtda.storage.events import read_validation_losses
from fairseq_tgtda.storage.run_directory import RunDirectory
from fairseq_tgtda.storage.run_manifest import read_run_manifest
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.processor import TextProcessor

# Names that a user may choose inside a run directory, including those that a recipe uses or could use for its own.
USER_FILES = [
    *(f"{name}/notes.txt" for name in ("dev", "generated", "diverged", "synthetic", "export", "scratch", "test")),
    *("dev/checkpoint_last.hyp", "generated/generate-test.txt", "mine.hyp", "events.jsonl"),
]


@pytest.fixture(scope="session")
def recipe(text):
    """A command that saves checkpoints after each save interval, and at 120. The run directory comes next."""
    flags = f"{LAYERS} --max-update 120 --max-tokens 300 --generate-flags '--beam 1' --out"
    return ["recipe corpus -s en -t xx --train", text / "train", flags]


@pytest.fixture(scope="session")
def reference_run(tmp_path_factory, recipe):
    return build_cached(tmp_path_factory, "reference_run", lambda directory: run_tgtda(*recipe, directory))


@pytest.fixture
def finished(reference_run, tmp_path):
    return shutil.copytree(reference_run, tmp_path / "run")


@pytest.fixture
def prepared(reference_run, tmp_path):
    for name in ("data", "bin"):
        shutil.copytree(reference_run / name, tmp_path / "run" / name)
    (tmp_path / "run/lock").touch()
    return tmp_path / "run"


def read_save_interval(out):
    return int(read_json(out / "run.json")["settings"]["train"]["--save-interval-updates"])


def write_user_files(out):
    for name in USER_FILES:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text(name)


def assert_user_files_intact(out):
    assert [(out / name).read_text() for name in USER_FILES] == USER_FILES


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:20_000])


def assert_same_result(reference_run, out):
    assert_same_weights(reference_run / "model.pt", out / "model.pt")
    assert read_file_lines(reference_run / "test.hyp") == read_file_lines(out / "test.hyp")


def test_the_demo_learns_and_its_directory_describes_itself(demo):
    assert read_json(demo / "scores.json")["bleu"] > 90
    manifest = read_json(demo / "run.json")
    assert manifest["format"] == 4
    assert manifest["settings"]["train"]["--augment"] == "tgt-da"
    assert {"python", "torch", "fairseq-tgtda"} <= manifest["versions"].keys()
    assert {"codes", "train.xx", "settings.json"} <= manifest["data_sha256"].keys()
    expected_losses = read_logged_values((demo / "train.log").read_text(), "valid_nll_loss")
    assert read_validation_losses(RunDirectory(demo)) == list(zip(range(50, 401, 50), expected_losses, strict=True))
    assert not RunDirectory(demo).scratch.exists()


def test_the_hypothesis_files_equal_the_output_of_tgtda_translate(demo):
    output = run_tgtda("translate", demo, "-i", demo / "data/raw/test.en").stdout
    assert output.splitlines() == read_file_lines(demo / "test.hyp")
    assert (demo / "generate.log").read_text().count("loading model") == 1  # one process for both sets


def test_a_run_killed_at_every_step_and_out_of_disk_ends_as_an_uninterrupted_one(recipe, reference_run, tmp_path):
    command, out = recipe, tmp_path / "broken"
    for marker in (".data.partial", ".bin.partial"):
        kill_when((out / marker).exists, *command, out)

    write_user_files(out)

    def limit_file_size():  # no checkpoint fits
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    assert "File too large" in capture_error("tgtda", *command, out, preexec_fn=limit_file_size)
    for marker in ("checkpoints/checkpoint_last.pt", ".tgtda-scratch/generate"):
        kill_when((out / marker).exists, *command, out)
    run_tgtda(*command, out)
    assert "Loaded checkpoint" in (out / "train.log").read_text()
    assert_same_result(reference_run, out)
    assert_user_files_intact(out)


def test_a_moved_run_repeats_no_work_and_refuses_any_change(demo, tmp_path):
    out = shutil.copytree(demo, tmp_path / "moved")
    command = ["tgtda recipe demo --out", out]
    output = run_tgtda("recipe demo --out", out).stdout
    assert "BLEU" in output and not any(step in output for step in ("Binarizing", "Training", "Translating"))
    assert "--noise-prob was not set, is now 0.3" in capture_error(*command, "--noise-prob 0.3")
    assert "--seed was 1, is now 2" in capture_error(*command, "--seed=2")
    assert "--beam was 5, is now 2" in capture_error(*command, "--generate-flags '--beam 2'")
    assert "--bpe-merges was 150, is now 99" in capture_error(*command, "--bpe-merges 99")
    with (out / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another run is using" in capture_error(*command)
    (out / "data/codes").write_text("")
    assert "data/codes was edited" in capture_error(*command)
    assert read_json(out / "run.json") == read_json(demo / "run.json")


def test_a_directory_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "model.pt").write_text("user data")
    assert "neither empty nor a run directory" in capture_error("tgtda recipe demo --out", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["model.pt"]


def test_awkward_paths_lines_and_a_corrected_flag(text, tmp_path):
    directory = tmp_path / '我的 "data": it\'s $HOME, *'
    directory.mkdir()
    source = read_file_lines(text / "train.en")
    chinese = ["我喜欢猫。", "他有一只狗。", "你好吗？"] * 100
    (directory / "a b.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in zip(source, chinese, strict=True)), "utf-8")
    (directory / "test.tsv").write_text(f"{source[0]}\t猫\n\t狗\n{'the ' * 1500}\t好\n", "utf-8")
    (directory / "dev.tsv").write_text(f"{'the ' * 300}\t好\n", "utf-8")
    (directory / "kept.txt").write_text("猫\n", "utf-8")
    command = [
        "recipe corpus -s en -t zh --train 'a b.tsv' --valid dev.tsv --test test.tsv --noise-protect kept.txt",
        "--encoder-layers 1 --decoder-layers 1 --max-update 60 --max-tokens 200 --out",
        directory / "run 1",
    ]
    assert "--noise-prob 7.0: must be" in capture_error("tgtda", *command, "--noise-prob 7", cwd=directory)
    result = run_tgtda(*command, cwd=directory)
    assert "test.en line 3 is cut" in result.stderr
    assert "tok:zh" in result.stdout
    first, empty, long = read_file_lines(directory / "run 1/test.hyp")
    assert first and " " not in first and empty == "" and long


def test_an_average_of_an_unfinished_run_translates_but_is_not_shipped(recipe, reference_run, prepared):
    kill_when((prepared / "checkpoints/checkpoint_last.pt").exists, *recipe, prepared, by=signal.SIGINT)
    result = run_tgtda("translate", prepared, input="a dog sees a cat.")
    assert result.stdout.strip() and "is unfinished: using checkpoint_last.pt" in result.stderr
    assert "is unfinished" in run_tgtda("export", prepared).stderr
    run_tgtda("average", prepared)
    assert checkpoints.read_progress(prepared / "model.pt").updates < 120
    run_tgtda(*recipe, prepared)
    assert_same_result(reference_run, prepared)


def test_a_time_limit_pauses_and_the_same_command_continues(recipe, reference_run, prepared):
    progress = []
    for _ in range(2):
        assert "Paused" in run_tgtda(*recipe, prepared, "--stop-time-hours 0.00003").stdout
        progress.append(checkpoints.read_progress(prepared / "checkpoints/checkpoint_last.pt"))
    assert progress[1].seconds - progress[0].seconds > 0.1 and progress[1].updates > progress[0].updates
    assert not (prepared / "scores.json").exists() and not (prepared / "model.pt").exists()
    assert "Paused" not in run_tgtda(*recipe, prepared, "--stop-time-hours 1").stdout
    assert_same_result(reference_run, prepared)


@pytest.mark.parametrize("flag", ["--patience 1", "--best-checkpoint-metric nll_loss --store-ema"])
def test_the_model_is_the_checkpoint_that_a_flag_asks_for(recipe, prepared, flag):
    # Taking the highest loss for the best makes the first checkpoint the best one.
    run_tgtda(*recipe, prepared, flag, "--maximize-best-checkpoint-metric")
    assert checkpoints.read_progress(prepared / "model.pt").updates == read_save_interval(prepared)
    assert read_json(prepared / "scores.json")["updates"] == (
        120 if "ema" in flag else 2 * read_save_interval(prepared)
    )
    best, name = checkpoints.load_checkpoint(prepared / "checkpoints/checkpoint_best.pt"), "decoder.layers.0.fc1.weight"
    model = load_weights(prepared / "model.pt")[name]
    assert model.equal(best["model"][name]) == ("ema" not in flag)
    assert model.equal(best["extra_state"].get("ema", best["model"])[name])


def test_selection_by_bleu_needs_no_other_flag_and_scores_restored_text(demo, tmp_path):
    out = tmp_path / "run"
    command = ["recipe demo --max-update 2 --save-interval-updates 1 --generate-flags '--beam 5' --out", out]
    command += ["--finetune-from-model", demo / "model.pt", "--best-checkpoint-metric"]
    assert "chrf: must be one of" in capture_error("tgtda", *command, "chrf")
    run_tgtda(*command, "bleu --lr 0.008 --lr-scheduler fixed")
    validation_bleu = read_logged_values((out / "train.log").read_text(), "valid_bleu")
    assert len(set(validation_bleu)) == 2 and 5 < max(validation_bleu) < 99
    generated = run_command(ROOT / "recipes/steps/generate.sh", out, "bin --gen-subset valid").stdout
    subwords = {int(index): text for index, text in re.findall(r"^H-(\d+)\t.*?\t(.*)", generated, re.MULTILINE)}
    hypotheses = list(map(TextProcessor(PreparedCorpus(out)).decode, (subwords[index] for index in sorted(subwords))))
    expected = sacrebleu.corpus_bleu(hypotheses, [read_file_lines(out / "data/raw/valid.xx")]).score
    assert max(validation_bleu) == pytest.approx(expected, abs=0.006)


def test_a_finished_run_needs_no_checkpoints(recipe, finished):
    shutil.rmtree(finished / "checkpoints")
    output = run_tgtda(*recipe, finished).stdout
    assert "BLEU" in output and "Training" not in output and not (finished / "checkpoints").exists()


def test_truncated_files_fall_back_to_the_newest_valid_checkpoint(recipe, reference_run, finished):
    for name in ("model.pt", "checkpoints/checkpoint_last.pt", "checkpoints/checkpoint_best.pt"):
        truncate_file(finished / name)
    message = run_tgtda("translate", finished, input="a dog sees a cat.").stderr
    assert (
        "model.pt is damaged or cut short" in message and f"from update {2 * read_save_interval(finished)}" in message
    )
    result = run_tgtda(*recipe, finished)
    assert (
        "the newest valid checkpoint" in result.stderr
        and f"at update {2 * read_save_interval(finished)}" in result.stdout
    )
    assert_same_result(reference_run, finished)


def test_a_string_in_a_checkpoint_or_a_manifest_is_never_run(recipe, finished, tmp_path):
    (finished / "scores.json").unlink()
    (finished / "checkpoints/finished").unlink()
    last, command = finished / "checkpoints/checkpoint_last.pt", f"a[$(touch {tmp_path}/ran)]"
    checkpoint = checkpoints.load_checkpoint(last)
    checkpoint["optimizer_history"][-1]["num_updates"] = command
    torch.save(checkpoint, last)
    assert "is not a number" in capture_error("tgtda", *recipe, finished)

    (tmp_path / "code").mkdir()
    (tmp_path / "code/__init__.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (finished / "generate.flags").write_text(f"--user-dir={tmp_path}/code\n--beam={command}\n")
    assert "invalid int value" in run_command(ROOT / "recipes/steps/generate.sh", finished, fails=True).stderr
    assert not (tmp_path / "ran").exists()


def test_a_step_runs_by_hand(finished):
    output = run_command(ROOT / "recipes/steps/generate.sh", finished).stdout
    assert output.count("\nH-") == len(read_file_lines(finished / "test.hyp"))


def test_a_diverged_run_starts_again_with_a_lower_rate(recipe, reference_run, prepared):
    write_user_files(prepared)
    assert "lower --lr" in capture_error("tgtda", *recipe, prepared, "--lr 1e6 --save-interval-updates 1")
    assert (prepared / "checkpoints/checkpoint_last.pt").exists()
    output = run_tgtda(*recipe, prepared, "--lr 0.01").stdout
    assert "starts again" in output
    assert re.search(r"\n  update 5\d of 120: .* left\n", output) and "\r" not in output  # not a terminal
    assert_same_result(reference_run, prepared)
    assert_user_files_intact(prepared)
    assert (prepared / "diverged-2/checkpoint_last.pt").exists()
    assert read_validation_losses(RunDirectory(prepared)) == read_validation_losses(RunDirectory(reference_run))


def test_the_stored_manifest_overrides_later_defaults(recipe, finished):
    saved = read_json(finished / "run.json")
    saved["settings"]["train"]["--weight-decay"] = "0.07"  # as if another release had begun it
    (finished / "run.json").write_text(json.dumps(saved))
    assert "Training" not in run_tgtda(*recipe, finished, "--weight-decay 0.070 --clip-norm 0").stdout
    assert read_json(finished / "run.json") == saved
    assert "--weight-decay was 0.07, is now 0.15" in capture_error("tgtda", *recipe, finished, "--weight-decay 0.15")
    assert "--system was recommended, is now rdrop" in capture_error("tgtda", *recipe, finished, "--system rdrop")
    fewer = [word for word in split_arguments(recipe) if word not in ("--max-tokens", "300")]
    assert "--max-tokens was 300, is now not set" in capture_error("tgtda", *map(shlex.quote, fewer), finished)


def find_processes_in(directory):
    """Return the processes whose command line or working directory lies in this directory."""
    processes = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if str(directory) in (process / "cmdline").read_text(errors="replace") + os.readlink(process / "cwd"):
                processes.append(process)
    return processes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("name", "by"), [("corpus", signal.SIGTERM), ("study", signal.SIGKILL)])
def test_children_end_with_the_process_that_is_killed(corpus_flags, tmp_path, name, by):
    flags = "--systems baseline --seeds 1 2 --jobs 1" * (name == "study")
    process = start_tgtda("recipe", name, *corpus_flags, flags, "--max-update 100000 --out", tmp_path)
    wait_until(lambda: any(path.stat().st_size for path in tmp_path.rglob("train.log")), process)
    assert len(find_processes_in(tmp_path)) > 1
    process.send_signal(by)
    process.wait()
    wait_until(lambda: not find_processes_in(tmp_path), seconds=10)
    assert not list(tmp_path.glob("*seed2*"))


def test_a_terminal_gets_a_bar_with_the_time_left(recipe, prepared):
    primary, secondary = pty.openpty()
    fcntl.ioctl(secondary, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    process = subprocess.Popen(split_arguments(["tgtda", *recipe, prepared]), stdout=secondary)
    os.close(secondary)
    output = b""
    with contextlib.suppress(OSError):
        while block := os.read(primary, 4096):
            output += block
    assert process.wait() == 0
    assert re.search(r"\r +\d+%\|.*update \d+ of 120: .* left", output.decode())


def test_dev_scores_during_training_measure_the_last_checkpoint(demo):
    directory, threads = RunDirectory(demo), torch.get_num_threads()
    config = parse_run_config(["-s", "en", "-t", "xx", "--train", "unused", "--out", str(demo)])
    message = format_last_checkpoint_scores(
        RunContext(config, directory, PreparedCorpus(demo), read_run_manifest(directory))
    )
    torch.set_num_threads(threads)
    assert min(map(float, re.fullmatch(r"dev chrF (.*), BLEU (.*) \(greedy, on 200 lines\)", message).groups())) > 80


def test_fine_tuning_stops_unless_the_dictionary_is_the_parents(recipe, reference_run, demo, prepared):
    command = [*recipe, prepared, "--max-update 1 --lr 1e-6 --finetune-from-model"]
    assert "would be misassigned" in capture_error("tgtda", *command, demo / "model.pt")
    run_tgtda(*command, reference_run / "model.pt")
    assert_same_weights(reference_run / "model.pt", prepared / "model.pt", atol=1e-4)
