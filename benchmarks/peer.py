"""Times eole on the tiny model's data and sizes, beside stock fairseq. eole needs an environment of its own."""

import json
import re
from pathlib import Path
from statistics import median

from common import build_parser, describe_machine, print_table, run_timed
from train import MODELS, STOCK, measure_training, prepare_run

_SPEED = re.compile(r"Step .*?(\d+)/\s*(\d+) tok/s")


def build_configuration(data: Path, work: Path) -> dict:
    """Return eole's configuration for timing. The race changes its training settings."""
    model = MODELS["tiny"]
    timing = model.cpu_timing
    return {
        "data": {"corpus_1": {"path_src": str(data / "train.en"), "path_tgt": str(data / "train.de")}},
        "src_vocab": str(data / "dict.en.txt"),
        "share_vocab": True,
        "seed": 1,
        "report_every": timing.warm_up_updates,
        "model": {
            "architecture": "transformer",
            **{"layers": model.layer_counts[0], "hidden_size": model.embed_dim},
            **{"heads": model.head_count, "transformer_ff": model.ffn_dim},
            **{"share_embeddings": True, "share_decoder_embeddings": True},
            "embeddings": {"word_vec_size": model.embed_dim, "position_encoding_type": "SinusoidalInterleaved"},
        },
        "training": {
            **{
                "model_path": str(work / "eole"),
                "train_steps": timing.warm_up_updates + timing.timed_updates,
                "compute_dtype": "fp32",
            },
            **{"batch_type": "tokens", "batch_size": 4096, "normalization": "tokens", "bucket_size": 29_000},
            **{"optim": "adam", "learning_rate": 0.0001, "label_smoothing": 0.1, "num_workers": 0},
            **{"dropout": [0.3], "attention_dropout": [0.0], "param_init_method": "xavier_uniform"},
        },
    }


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--eole", required=True, help="the eole command")
    args = arguments.parse_args()
    data, settings = prepare_run(args, MODELS["tiny"]), args.work / "eole.yaml"
    settings.write_text(json.dumps(build_configuration(data / "data", args.work)))
    stock, peer = [], []
    for _ in range(args.rounds):
        stock.append(measure_training("cpu", MODELS["tiny"], data, STOCK)[:2])
        run = run_timed(args.eole, "train", "-config", settings)
        speeds = [float(match[2]) for _, line in run.lines if (match := _SPEED.search(line))]
        peer.append((median(speeds[1:]), run.peak_gb))
    print(describe_machine())
    rows = [["tiny", "tokens/s", "peak GB"]]
    for name, runs in (("stock", stock), ("eole", peer)):
        rows.append([name, f"{median(run[0] for run in runs):,.0f}", f"{median(run[1] for run in runs):.2f}"])
    print_table(rows)


if __name__ == "__main__":
    main()
