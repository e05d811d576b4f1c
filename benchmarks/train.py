"""Times the real fairseq-train, stock against the plugin, in turns. Run it with nothing else running."""

import csv
import json
import os
import sys
import time
from argparse import Namespace
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch
from common import build_parser, describe_machine, print_table, run_timed, sample_gpu_memory

from fairseq_tgtda.utils.fairseq_log import parse_log_record
from fairseq_tgtda.utils.hardware import has_bfloat16
from fairseq_tgtda.utils.matmul import matmul_transposed

STOCK = "--task translation --criterion label_smoothed_cross_entropy"
PLUGIN = "--user-dir fairseq_tgtda --task translation_tgtda --criterion tgtda_cross_entropy"
TWO_VIEWS = f"{PLUGIN} --augment tgt-da,src-da --noise-prob 0.1 --consistency-weight 1 --optimizer tgtda_muon"
FP16 = "--fp16 --fp16-init-scale 8"  # from fairseq's default of 128, the first updates overflow
SYSTEMS = {  # by device; the first is the baseline
    "cpu": {"stock": STOCK, "plugin": PLUGIN, "plugin-bf16": f"{PLUGIN} --mixed-precision", "two-views": TWO_VIEWS},
    "cuda": {
        "stock-fp16": f"{STOCK} {FP16}",
        "plugin-bf16": f"{PLUGIN} --mixed-precision",
        "plugin-fp16": f"{PLUGIN} {FP16}",
        "two-views-bf16": f"{TWO_VIEWS} --mixed-precision",
    },
}
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
CSV_COLUMNS = ("device", "model", "system", "tokens_per_second", "speedup", "peak_gb")
STEADY_FRACTION = 2 / 3  # of a run's speed; the first log interval that reaches it counts as steady


class Timing(NamedTuple):
    warm_up_updates: int
    timed_updates: int
    log_interval: int = 1


GPU_TIMING = Timing(100, 200, 20)


class Measurement(NamedTuple):
    tokens_per_second: float
    peak_gb: float
    seconds_to_steady: float


@dataclass(frozen=True)
class Model:
    corpus: str
    merge_count: int
    layer_counts: tuple[int, int]
    embed_dim: int
    ffn_dim: int
    head_count: int
    extra_flags: str
    cpu_timing: Timing

    def format_flags(self) -> str:
        return (
            f"--arch transformer --encoder-layers {self.layer_counts[0]} --decoder-layers {self.layer_counts[1]} "
            f"--encoder-embed-dim {self.embed_dim} --encoder-ffn-embed-dim {self.ffn_dim} {self.extra_flags} "
            f"--encoder-attention-heads {self.head_count} --decoder-attention-heads {self.head_count}"
        )

    def count_flops_per_token(self, vocabulary_size: int, source_ratio: float) -> float:
        """Return the forward and backward cost of all weight matrices, for a target token and its source tokens."""
        (encoder_layers, decoder_layers), square = self.layer_counts, self.embed_dim**2
        layer = 4 * square + 2 * self.embed_dim * self.ffn_dim
        source = encoder_layers * layer + decoder_layers * 2 * square
        target = decoder_layers * (layer + 2 * square) + vocabulary_size * self.embed_dim
        return 6 * (source * source_ratio + target)


_PRE_NORM = "--encoder-normalize-before --decoder-normalize-before --share-all-embeddings"
MODELS = {
    "tiny": Model("multi30k", 10000, (4, 4), 128, 256, 4, f"{_PRE_NORM} --dropout 0.3", Timing(10, 30)),
    "base": Model("wmt", 30000, (6, 6), 512, 2048, 8, f"{_PRE_NORM} --attention-dropout 0.1", Timing(2, 2)),
    # Post-norm, GELU, separate embeddings and odd sizes: nothing was tuned on this one.
    "other": Model("wmt", 6000, (3, 2), 320, 1000, 5, "--activation-fn gelu", Timing(2, 4)),
}


@cache
def measure_peak_flops(dtype: torch.dtype, device: str) -> float:
    """Return the best FLOP/s of a large product, by torch's default library or by oneDNN."""
    size = 8192 if device == "cuda" else 2048
    matrix, durations = torch.randn(size, size, dtype=dtype, device=device), []
    for multiply in (torch.mm, matmul_transposed) * 8:
        start = time.perf_counter()
        float(multiply(matrix, matrix)[0, 0])
        durations.append(time.perf_counter() - start)
    return 2 * size**3 / min(durations)


def prepare_run(args: Namespace, model: Model) -> Path:
    """Return a run directory that holds the model's corpus, binarized."""
    prefix = args.wmt if model.corpus == "wmt" else args.multi30k and args.multi30k / "tok" / "train.lc.norm.tok"
    if not prefix:
        raise SystemExit(f"give --{model.corpus}, or choose other --models")
    run_directory = args.work / f"{model.corpus}-{model.merge_count}"
    sets = [word for name in ("--train", "--valid", "--test") for word in (name, prefix)]
    flags = f"-s en -t de --tokenizer none --max-length 90 --bpe-merges {model.merge_count} --skip-checks"
    if not (run_directory / "bin").exists():
        run_timed("tgtda", "recipe", "corpus", *flags.split(), *sets, "--prepare-only", "--out", run_directory)
    return run_directory


def measure_training(device: str, model: Model, run_directory: Path, system_flags: str) -> Measurement:
    timing = GPU_TIMING if device == "cuda" else model.cpu_timing
    flags = (
        f"{model.format_flags()} --optimizer adam {system_flags} --max-tokens 4096 --label-smoothing 0.1 --lr 0.0001 "
        f"--no-save --disable-validation --max-update {timing.warm_up_updates + timing.timed_updates} "
        f"--log-format json --log-interval {timing.log_interval} --distributed-world-size 1 "
        f"{'--num-workers 2' if device == 'cuda' else '--cpu'}"
    )
    with sample_gpu_memory(enabled=device == "cuda") as gpu_gigabytes:
        start = time.perf_counter()
        process = run_timed("fairseq-train", run_directory / "bin", *flags.split())
    records = [
        (timestamp, float(metrics["wpb"]) * timing.log_interval)
        for timestamp, line in process.lines
        if "num_updates" in (metrics := parse_log_record(line))
    ]
    intervals = [(begin, end - begin, tokens) for (begin, _), (end, tokens) in pairwise(records)]
    _, durations, token_counts = zip(*intervals[timing.warm_up_updates // timing.log_interval - 1 :], strict=True)
    speed = sum(token_counts) / sum(durations)
    steady_time = next(begin for begin, duration, tokens in intervals if tokens / duration > STEADY_FRACTION * speed)
    return Measurement(speed, max(gpu_gigabytes, default=process.peak_gb), steady_time - start)


def compute_utilization(device: str, model: Model, run_directory: Path, system: str, speed: float) -> str:
    """Return the fraction of the device's peak FLOP/s that the weight matrices' products reach."""
    data = run_directory / "data"
    source_tokens, target_tokens = json.loads((data / "settings.json").read_text())["report"]["pieces"]
    vocabulary_size = len((data / "dict.de.txt").read_text(encoding="utf-8").splitlines()) + 4
    view_count = 2 if system.startswith("two-views") else 1
    flops = speed * view_count * model.count_flops_per_token(vocabulary_size, source_tokens / target_tokens)
    peak = measure_peak_flops(torch.bfloat16 if system.endswith("16") else torch.float32, device)
    return f"{flops / peak:.0%} of {peak / 1e9:,.0f} GFLOP/s"


def update_csv(path: Path, rows: list[list[str]]) -> None:
    """Replace the rows of `path` that have the same device, model and system as one of `rows`."""
    old_rows = list(csv.reader(path.read_text().splitlines()))[1:] if path.exists() else []
    with path.open("w", newline="") as file:
        merged = {tuple(row[:3]): row for row in old_rows + rows}
        csv.writer(file, lineterminator="\n").writerows([CSV_COLUMNS, *merged.values()])


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--device", choices=SYSTEMS, default="cpu")
    arguments.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments.add_argument("--systems", nargs="+", help="the systems to time beside stock fairseq (default: all)")
    arguments.add_argument("--avx2", action="store_true", help="restrict torch and its libraries to AVX2")
    arguments.add_argument("--csv", type=Path, help="a table to add the results to")
    args = arguments.parse_args()
    if args.avx2 and not AVX2.items() <= os.environ.items():  # this process measures the peak, so it restarts
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **AVX2})
    baseline, *others = SYSTEMS[args.device]
    if args.device == "cpu" and not has_bfloat16("cpu"):
        others.remove("plugin-bf16")
    systems = [baseline, *(args.systems or others)]

    results: dict[tuple[str, str], list[Measurement]] = {}
    for name in args.models:
        run_directory = prepare_run(args, MODELS[name])
        for system in systems * args.rounds:
            measurement = measure_training(args.device, MODELS[name], run_directory, SYSTEMS[args.device][system])
            results.setdefault((name, system), []).append(measurement)
            print(name, system, measurement, flush=True)

    # Only now does this process use the GPU, whose memory was being measured.
    device_name = (
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}" if args.device == "cuda" else describe_machine()
    )
    table, csv_rows = (
        [["model", "system", "tokens/s", "range", "speedup", "peak GB", "steady after", "of the peak"]],
        [],
    )
    for (name, system), measurements in results.items():
        speeds, peaks, delays = zip(*measurements, strict=True)
        speed, peak = median(speeds), f"{median(peaks):.2f}"
        speedup = f"{speed / median(each.tokens_per_second for each in results[name, baseline]):.2f}"
        utilization = compute_utilization(args.device, MODELS[name], prepare_run(args, MODELS[name]), system, speed)
        speed_range = f"{min(speeds):,.0f}–{max(speeds):,.0f}"
        table.append([name, system, f"{speed:,.0f}", speed_range, speedup, peak, f"{max(delays):.0f} s", utilization])
        csv_rows.append([device_name, name, system, f"{speed:.0f}", speedup, peak])
    print(device_name)
    print_table(table)
    if args.csv:
        update_csv(args.csv, csv_rows)


if __name__ == "__main__":
    main()
