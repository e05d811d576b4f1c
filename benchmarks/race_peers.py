"""How each peer trains and decodes. All have the tiny shape, tied embeddings, Adam and the same subwords."""

import json
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import peer
import torch
from common import run_timed
from train import MODELS, STOCK

from fairseq_tgtda.utils.files import write_lines

BATCH_TOKENS, WARM_UP_UPDATES, SAVE_INTERVAL, BEAM, UNLIMITED = 1024, 400, 100, 5, 10**7
TINY = MODELS["tiny"]
LAYER_COUNT, EMBED_DIM, FFN_DIM = TINY.layer_counts[0], TINY.embed_dim, TINY.ffn_dim


@dataclass
class Peer(ABC):
    program: str
    prepared: Path
    work: Path
    learning_rate: float  # at the end of the warm-up; it then falls with the square root of the update
    dropout: float
    checkpoint_pattern: ClassVar[str]  # the log line of a checkpoint, with its update as the group

    @abstractmethod
    def build_training_command(self) -> list[object]:
        """Return a command that trains until it is stopped."""

    @abstractmethod
    def translate_dev_set(self, update: int) -> list[str]:
        """Return the dev set's translation as subwords, by the mean of the recent weights at `update`."""

    def _write_settings(self, settings: dict[str, Any]) -> Path:
        write_lines(self.work / "settings.yaml", [json.dumps(settings)])
        return self.work / "settings.yaml"

    def _average_checkpoints(self, pattern: str, key: str, update: int) -> Path:
        """Return the mean of the checkpoints in the last fifth before `update`. Neither wheel ships such a script."""
        steps = range(update, update * 4 // 5, -SAVE_INTERVAL)
        states = [torch.load(next(self.work.glob(pattern.format(step))), weights_only=False) for step in steps]
        mean = {name: sum(state[key][name] for state in states) / len(states) for name in states[0][key]}
        torch.save(states[0] | {key: mean}, self.work / "mean.pt")
        return self.work / "mean.pt"


class Fairseq(Peer):
    """After fairseq's IWSLT example and the tiny Multi30k model of Wu et al. (2021)."""

    checkpoint_pattern = r"Saved checkpoint .* @ (\d+) updates"

    def build_training_command(self) -> list[object]:
        flags = f"""{STOCK} {TINY.format_flags()} --max-tokens {BATCH_TOKENS}
            --dropout {self.dropout} --lr {self.learning_rate} --seed 1 --num-workers 0
            --optimizer adam --adam-betas (0.9,0.98) --weight-decay 0.0001 --label-smoothing 0.1
            --lr-scheduler inverse_sqrt --warmup-updates {WARM_UP_UPDATES} --warmup-init-lr 1e-7
            --save-interval-updates {SAVE_INTERVAL} --save-interval {UNLIMITED} --no-save-optimizer-state
            --no-last-checkpoints --disable-validation --log-format json"""
        return [self.program, self.prepared / "bin", *flags.split(), "--save-dir", self.work / "model"]

    def translate_dev_set(self, update: int) -> list[str]:
        model = self._average_checkpoints("model/checkpoint_*_{}.pt", "model", update)
        flags = f"--gen-subset valid --beam {BEAM} --max-tokens 2048 --max-len-a 2 --max-len-b 10 --num-workers 0"
        run_timed(
            "fairseq-generate", self.prepared / "bin", "--path", model, "--results-path", self.work, *flags.split()
        )
        lines = (self.work / "generate-valid.txt").read_text(encoding="utf-8").splitlines()
        rows = (line[2:].split("\t") for line in lines if line.startswith("H-"))
        return [text for _, _, text in sorted(rows, key=lambda row: int(row[0]))]


class Eole(Peer):
    """After eole's WMT17 recipe, with its own moving average of the weights."""

    checkpoint_pattern = r"Saving optimizer and weights to step_(\d+)"

    def build_training_command(self) -> list[object]:
        settings = peer.build_configuration(self.prepared / "data", self.work)
        settings["report_every"] = SAVE_INTERVAL
        settings["training"] |= {
            **{"train_steps": UNLIMITED, "save_checkpoint_steps": SAVE_INTERVAL, "average_decay": 0.0001},
            **{
                "decay_method": "noam",
                "warmup_steps": WARM_UP_UPDATES,
                "learning_rate": self.learning_rate * (EMBED_DIM * WARM_UP_UPDATES) ** 0.5,
            },
            **{"adam_beta2": 0.998, "max_grad_norm": 0, "batch_size": BATCH_TOKENS, "dropout": [self.dropout]},
        }
        return [self.program, "train", "-config", self._write_settings(settings)]

    def translate_dev_set(self, update: int) -> list[str]:
        model, source, output_path = (
            self.work / f"eole/step_{update}",
            self.prepared / "data/valid.en",
            self.work / "valid.de",
        )
        flags = f"-beam_size {BEAM} -batch_type sents -batch_size 64 -compute_dtype fp32"
        run_timed(self.program, "predict", "-model_path", model, "-src", source, "-output", output_path, *flags.split())
        return output_path.read_text(encoding="utf-8").splitlines()


class Joeynmt(Peer):
    """After JoeyNMT's IWSLT14 Transformer."""

    checkpoint_pattern = r"Checkpoint saved in .*/(\d+)\.ckpt"

    def _write_configuration(self, **testing: str) -> Path:
        data, vocabulary_path = self.prepared / "data", self.work / "vocabulary.txt"
        write_lines(vocabulary_path, (data / "dict.en.txt").read_text(encoding="utf-8").split()[::2])
        sides = {
            side: {"lang": language, "level": "word", "voc_file": str(vocabulary_path)}
            for side, language in (("src", "en"), ("trg", "de"))
        }
        stack = {
            **{
                "type": "transformer",
                "num_layers": LAYER_COUNT,
                "num_heads": 4,
                "hidden_size": EMBED_DIM,
                "ff_size": FFN_DIM,
            },
            **{"layer_norm": "pre", "dropout": self.dropout},
            "embeddings": {"embedding_dim": EMBED_DIM, "scale": True, "dropout": 0},
        }
        model = dict.fromkeys(("initializer", "embed_initializer"), "xavier_uniform")
        training = {
            **{"optimizer": "adam", "adam_betas": [0.9, 0.98], "label_smoothing": 0.1, "normalization": "tokens"},
            **{
                "scheduling": "warmupinversesquareroot",
                "learning_rate": self.learning_rate,
                "learning_rate_warmup": WARM_UP_UPDATES,
            },
            # Its batches are not sorted by length, so it takes more padding to hold as many tokens as the others'.
            **{"batch_type": "token", "batch_size": BATCH_TOKENS * 3 // 2, "epochs": UNLIMITED, "learning_rate_min": 0},
            **{"validation_freq": SAVE_INTERVAL, "keep_best_ckpts": -1, "print_valid_sents": [], "overwrite": True},
        }
        search = {"beam_size": BEAM, "beam_alpha": 1.0, "batch_size": 32, "eval_metrics": ["bleu"]}
        return self._write_settings(
            {
                **{"name": "race", "model_dir": str(self.work / "model"), "use_cuda": False, "random_seed": 1},
                # It saves only after validating, which one sentence makes cheap.
                "data": {"train": str(data / "train"), "dev": str(data / "valid"), "sample_dev_subset": 1, **sides},
                "model": {**model, "tied_embeddings": True, "tied_softmax": True, "encoder": stack, "decoder": stack},
                "training": training,
                "testing": search | testing,
            }
        )

    def build_training_command(self) -> list[object]:
        return [self.program, "-m", "joeynmt", "train", self._write_configuration()]

    def translate_dev_set(self, update: int) -> list[str]:
        settings = self._write_configuration(
            load_model=str(self._average_checkpoints("model/{}.ckpt", "model_state", update))
        )
        with (self.prepared / "data/valid.en").open() as source:
            command = [self.program, "-m", "joeynmt", "translate", str(settings)]
            return subprocess.check_output(command, stdin=source, encoding="utf-8").splitlines()
