"""The method, as seen from inside the real fairseq-train."""

import os
import sys

import pytest
from support.commands import (
    LAYERS,
    LSTM,
    PLUGIN,
    RNNSEARCH,
    ROOT,
    TRAINING,
    TRANSFORMER,
    assert_same_weights,
    build_train_command,
    capture_error,
    load_weights,
    read_logged_values,
    run_command,
    run_training,
)
from support.recording import get_clean_input, read_recorded_batches, record_training


def get_differing_fraction(batches, column):
    return sum(rows[0][column] != rows[1][column] for rows in batches.values()) / len(batches)


def test_noise_is_new_each_epoch_the_same_for_any_workers_and_only_on_the_decoders_input(data, tmp_path):
    runs = [record_training(data, tmp_path / str(count), "--max-epoch 3 --num-workers", count) for count in (0, 1, 2)]
    batches, log = runs[0]
    assert batches == runs[1][0] == runs[2][0]
    assert len(batches) == 300
    assert get_differing_fraction(batches, "input") > 0.75
    assert get_differing_fraction({pair_id: rows[1:] for pair_id, rows in batches.items()}, "input") > 0.75
    assert get_differing_fraction(batches, "label") == get_differing_fraction(batches, "source") == 0
    rows = [row for rows in batches.values() for row in rows]
    assert not any(0 in row["label"] + row["source"] for row in rows)

    pairs = [pair for row in rows for pair in zip(row["input"][1:], row["label"], strict=False)]
    assert sum(token == 0 for token, _ in pairs) / len(pairs) == pytest.approx(0.15 * 0.8, abs=0.01)
    assert sum(token not in (0, label) for token, label in pairs) / len(pairs) == pytest.approx(0.15 * 0.1, abs=0.005)
    assert read_logged_values(log, "train_noise_rate") == pytest.approx([0.15] * 3, abs=0.01)
    assert len(read_logged_values(log, "train_nll_noised")) == len(read_logged_values(log, "train_nll_clean")) == 3

    validation = read_recorded_batches(tmp_path / "2", training=False)
    assert len(validation) == 12
    assert all(row["input"] == get_clean_input(row) for rows in validation.values() for row in rows)
    assert not read_logged_values(log, "valid_noise_rate")


def test_static_target_noise_combines_with_dynamic_source_noise(data, tmp_path):
    batches, log = record_training(data, tmp_path, "--augment tgt-sa,src-da")
    assert get_differing_fraction(batches, "input") == 0
    assert sum(0 in rows[0]["input"] for rows in batches.values()) > 150
    assert get_differing_fraction(batches, "source") > 0.75
    assert read_logged_values(log, "train_src_noise_rate")[0] == pytest.approx(0.15, abs=0.01)


def test_two_views_differ_and_both_directions_end_on_time(data, tmp_path):
    batches, log = record_training(data, tmp_path, "--max-epoch 3 --consistency-weight 1 --both-directions-epochs 2")
    assert get_differing_fraction(batches, "input") > 0.75
    assert get_differing_fraction(batches, "label") == 0
    for first, _, second, _, last, _ in batches.values():
        assert (first["source"], first["label"]) == (second["label"], second["source"])
        assert last["source"] in (first["source"], second["source"])
    assert not {rows[4]["source"][0] for rows in batches.values()} & {rows[4]["label"][0] for rows in batches.values()}
    assert min(read_logged_values(log, "train_kl")) > 0
    assert not read_logged_values(log, "valid_kl")


def test_pairs_change_direction_at_each_visit_to_their_shard(data, tmp_path):
    batches, _ = record_training(f"{data}{os.pathsep}{data}", tmp_path, "--max-epoch 3 --both-directions-epochs 3")
    assert len(batches) == 300
    for first, _, again in batches.values():
        assert (first["source"], first["label"]) == (again["label"], again["source"])


def test_noise_ends_on_time_and_both_views_remain(data, tmp_path):
    flags = "--max-epoch 3 --augment tgt-da,src-da --consistency-weight 1 --noise-epochs 2"
    batches, log = record_training(data, tmp_path, flags)
    assert get_differing_fraction({pair_id: rows[2:] for pair_id, rows in batches.items()}, "input") > 0.75
    for *_, first, second in batches.values():
        assert first == second and first["input"] == get_clean_input(first) and 0 not in first["source"]
    assert len(read_logged_values(log, "train_kl")) == 3 and len(read_logged_values(log, "train_noise_rate")) == 2


def test_no_augmentation_gives_stock_fairseqs_weights_exactly(data, tmp_path):
    stock = f"--arch transformer {LAYERS} --criterion label_smoothed_cross_entropy --max-epoch 2 --num-batch-buckets 2"
    run_command("fairseq-train", data, TRAINING, stock, "--cpu --save-dir", tmp_path / "stock")
    run_training(data, tmp_path / "none", "--augment none", model=stock)
    assert_same_weights(tmp_path / "stock", tmp_path / "none")

    run_training(data, tmp_path / "noisy", model=stock)
    before, after = load_weights(tmp_path / "stock"), load_weights(tmp_path / "noisy")
    assert {k: v.shape for k, v in before.items()} == {k: v.shape for k, v in after.items()}
    assert not before["decoder.embed_tokens.weight"].equal(after["decoder.embed_tokens.weight"])
    # Post-norm, and decoded without the plugin.
    assert (
        run_command(
            "fairseq-generate", data, "--max-len-b 3 --path", tmp_path / "noisy/checkpoint_last.pt"
        ).stdout.count("\nH-")
        == 12
    )


@pytest.mark.parametrize("model", [LSTM, RNNSEARCH, "--arch fconv --encoder-layers [(16,3)] --decoder-layers [(16,3)]"])
def test_all_systems_train_together_on_other_architectures(data, tmp_path, model):
    log = run_training(
        data, tmp_path, "--augment tgt-da,src-da,tgt-gn --consistency-weight 1 --max-epoch 2", model=model
    )
    first, second = read_logged_values(log, "train_loss")
    assert second < first
    assert log.count("fast path") == 1
    assert ("fast path off" in log) == ("fconv" in model)


def test_gaussian_noise_acts_in_training_only(data, tmp_path):
    frozen = "--lr 1e-30 --max-epoch 1 --no-save --share-all-embeddings --noise-embed-var 4 --augment"
    clean, noisy = (run_training(data, tmp_path, frozen, system) for system in ("none", "tgt-gn"))
    assert read_logged_values(clean, "train_loss") != read_logged_values(noisy, "train_loss")
    assert read_logged_values(clean, "valid_loss") == read_logged_values(noisy, "valid_loss")


@pytest.mark.parametrize("optimizer", ["adam", "tgtda_muon"])
def test_a_resume_in_mid_epoch_ends_in_the_same_weights(data, tmp_path, optimizer):
    flags = f"--optimizer {optimizer} --augment tgt-da,tgt-gn --num-workers 1 --max-update"
    run_training(data, tmp_path / "whole", flags, 14)
    run_training(data, tmp_path / "broken", flags, 8)
    assert "noise options differ" not in run_training(data, tmp_path / "broken", flags, 14)
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")


def test_a_resume_reports_changed_noise(data, tmp_path):
    run_training(data, tmp_path, "--max-update 1")
    assert "--noise-prob was 0.15, is now 0.3" in run_training(data, tmp_path, "--max-update 2 --noise-prob 0.3")


def test_checkpoints_pass_between_the_fast_path_and_the_stock_path(data, tmp_path):
    flags = "--dropout 0 --update-freq 2 --sentence-avg --weight-decay 0.1 --adam-eps 1e-4 --max-update"
    assert "fast path" not in run_training(data, tmp_path / "stock", "--no-fast-path", flags, 6)
    for updates, path in ((2, ""), (4, "--no-fast-path"), (6, "")):
        run_training(data, tmp_path / "mixed", path, flags, updates)
    assert_same_weights(tmp_path / "stock", tmp_path / "mixed", atol=2e-5)


def test_two_ranks_match_one_process_that_accumulates(data, tmp_path):
    flags = (
        "--dropout 0 --augment tgt-da,src-da,tgt-gn --batch-size 30 --required-batch-size-multiple 1 --adam-eps 1e-4"
    )
    one, one_log = record_training(data, tmp_path / "one", flags, "--update-freq 2")
    launcher = [
        "torchrun --nproc-per-node 2 --nnodes 1 --rdzv-backend c10d",
        "--rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 --no-python",
    ]
    two, two_log = record_training(data, tmp_path / "two", flags, "--ddp-backend legacy_ddp", launcher=launcher)
    assert len(list((tmp_path / "two").glob("spy.*"))) == 2
    # A sentence changes rank between epochs, so its rows come in either order.
    assert {k: sorted(map(str, v)) for k, v in one.items()} == {k: sorted(map(str, v)) for k, v in two.items()}
    for key in ("train_loss", "train_wpb", "train_bsz", "train_noise_rate", "train_nll_noised", "valid_loss"):
        assert read_logged_values(two_log, key) == pytest.approx(read_logged_values(one_log, key), abs=0.002)
    assert_same_weights(tmp_path / "one", tmp_path / "two", atol=5e-5)


def test_hydra_trains_from_the_shipped_yaml_with_overrides_and_multirun(data, tmp_path):
    small = "+model.encoder_layers=1 +model.decoder_layers=1 optimization.max_update=2 common.cpu=true"
    sweep = f"task.data={data} task.noise_prob=0.1,0.5 common.log_format=json hydra.sweep.dir=sweep"
    config = ["--config-dir", ROOT / "recipes" / "hydra", "--config-name tgtda"]
    result = run_command("fairseq-hydra-train --multirun", *config, small, sweep, cwd=tmp_path)
    rates = [float(part.split('"')[1]) for part in (result.stdout + result.stderr).split('"train_noise_rate":')[1:]]
    assert rates == pytest.approx([0.1, 0.5], abs=0.02)
    model = next(tmp_path.rglob("checkpoint_last.pt"))
    assert run_command("fairseq-generate", data, PLUGIN, "--max-len-b 3 --path", model).stdout.count("\nH-") == 12


def test_stock_options_of_the_task_still_work(data, tmp_path):
    options = """--eval-bleu --eval-bleu-args '{"beam": 1, "max_len_b": 5}' --best-checkpoint-metric bleu
        --maximize-best-checkpoint-metric --truncate-source --max-source-positions 8 --required-seq-len-multiple 4
        --left-pad-source --upsample-primary 1 --max-update"""
    run_training(data, tmp_path, options, 1)
    log = run_training(data, tmp_path, options, 2)  # loads a checkpoint that holds BLEU's numpy counts
    assert "Loaded checkpoint" in log
    assert read_logged_values(log, "valid_bleu")


@pytest.mark.parametrize(
    "flags",
    [
        "--noise-prob 1.5",
        "--noise-mask-prob 0.95",
        "--augment tgt-xx",
        "--consistency-weight -1.0",
        "--noise-classes absent",
    ],
)
def test_a_bad_option_fails_before_training_and_is_named(data, tmp_path, flags):
    assert f"error: {flags}: " in capture_error(*build_train_command(data, tmp_path, flags, model=TRANSFORMER))
    assert not list(tmp_path.glob("*.pt"))


def test_joined_pairs_are_new_each_epoch_and_the_same_for_any_workers(data, tmp_path):
    flags = "--augment none --join-prob 1 --num-workers"
    (batches, _), (again, _) = (record_training(data, tmp_path / str(count), flags, count) for count in (0, 2))
    plain, _ = record_training(data, tmp_path / "plain", "--augment none --max-epoch 1")
    rows = [tuple(row["label"]) for rows in batches.values() for row in rows]
    assert batches == again and len(rows) < 0.6 * 600
    assert len(set(rows)) == pytest.approx(len(rows), rel=0.1)
    assert sum(len(row) - 1 for row in rows) == 2 * sum(len(row["label"]) - 1 for (row,) in plain.values())


def test_a_resumed_run_with_joined_pairs_ends_in_the_same_weights(data, tmp_path):
    flags = "--join-prob 0.6 --both-directions-epochs 1.5 --max-update"
    run_training(data, tmp_path / "whole", flags, 16)
    for updates in (9, 16):
        run_training(data, tmp_path / "parts", flags, updates)
    assert_same_weights(tmp_path / "whole", tmp_path / "parts")


def test_spawned_loader_workers_give_the_same_weights(data, tmp_path):
    script = "import multiprocessing\nfrom fairseq_cli.train import cli_main\nif __name__ == '__main__':\n"
    (tmp_path / "spawning.py").write_text(
        script + "    multiprocessing.set_start_method('spawn', force=True)\n    cli_main()\n"
    )
    flags = "--join-prob 0.5 --both-directions-epochs 1 --disable-validation --max-epoch 2"
    _, *arguments = build_train_command(data, tmp_path / "spawned", flags, "--num-workers 1")
    run_command(sys.executable, tmp_path / "spawning.py", *arguments)
    run_training(data, tmp_path / "in_process", flags)
    assert_same_weights(tmp_path / "spawned", tmp_path / "in_process")


def test_random_batches_are_new_each_epoch_and_resume_exactly(data, tmp_path):
    flags = "--random-batches --concat-prob 0.5 --lr-scheduler tgtda_trapezoid --warmup-updates 4 --max-update 12"
    flags += " --log-interval 1 --save-interval-updates 4"
    log = run_training(data, tmp_path / "whole", flags, "--num-workers 1")
    token_counts = read_logged_values(log, "wpb")
    assert max(token_counts) <= 600 and len(set(token_counts)) > 8 and len(set(read_logged_values(log, "bsz"))) > 4
    assert read_logged_values(log, "lr") == pytest.approx(
        [0.003 * min((n + 1) / 4, 1, (12 - n) / 6) for n in range(1, 13)]
    )
    (checkpoint,) = (tmp_path / "whole").glob("checkpoint_*_8.pt")
    run_training(data, tmp_path / "resumed", flags, "--restore-file", checkpoint)
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")


def test_the_multilingual_task_resumes_and_reports_changed_noise(data, tmp_path):
    task = "--task translation_multi_tgtda --lang-pairs en-xx,xx-en --langs en,xx --decoder-langtok"
    run_training(data, tmp_path, task, "--max-update 1")
    log = run_training(data, tmp_path, task, "--max-update 2 --noise-prob 0.3")
    assert "Loaded checkpoint" in log and "--noise-prob was 0.15, is now 0.3" in log
