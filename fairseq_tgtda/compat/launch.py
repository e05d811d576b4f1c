"""Starts ranks: those that torchrun made, and CPU ranks, which fairseq cannot start as it counts GPUs."""

import multiprocessing
import os
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

_LAUNCHER_VARIABLES = {"MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK"}


def patch_torchrun_detection() -> None:
    """Under torchrun, 0.12.2 puts every rank on GPU 0, and main ignores the other ranks unless it sees two GPUs."""
    from fairseq.distributed import utils

    original = utils.infer_init_method

    def infer_init_method(cfg: Any, force_distributed: bool = False) -> None:
        launched = {*_LAUNCHER_VARIABLES, "LOCAL_RANK"} <= os.environ.keys()
        if not launched or cfg.distributed_init_method or cfg.tpu or cfg.pipeline_model_parallel:
            return original(cfg, force_distributed)
        cfg.distributed_init_method, cfg.distributed_no_spawn = "env://", True
        cfg.distributed_world_size, cfg.distributed_rank = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
        cfg.device_id = int(os.environ["LOCAL_RANK"])

    utils.infer_init_method = infer_init_method


def is_cpu_run(cfg: Any) -> bool:
    return not cfg.common.tpu and (cfg.common.cpu or not torch.cuda.is_available())


def _exit_with_parent(directory: str) -> None:
    """A thread sees this even while the rank waits for another, which a signal handler would not."""
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    shutil.rmtree(directory, ignore_errors=True)
    os._exit(1)


def _run_rank(rank: int, main: Callable[..., Any], cfg: Any, kwargs: Any, directory: str, start_method: str) -> None:
    from fairseq.distributed import utils

    threading.Thread(target=_exit_with_parent, args=(directory,), daemon=True).start()
    multiprocessing.set_start_method(start_method, force=True)  # or every loader worker would import torch anew
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # the loopback
    ranks = cfg.distributed_training
    torch.set_num_threads(max(1, torch.get_num_threads() // ranks.distributed_world_size))
    ranks.distributed_init_method, ranks.distributed_rank = f"file://{directory}/ranks", rank
    utils.distributed_main(rank, main, cfg, kwargs)
    torch.distributed.destroy_process_group()


def patch_cpu_rank_launch() -> None:
    from fairseq.distributed import utils

    original = utils.call_main

    def call_main(cfg: Any, main: Callable[..., Any], **kwargs: Any) -> None:
        if sys.platform == "linux" and multiprocessing.get_start_method() == "forkserver":
            # Under Python's default, loader workers import torch anew, and outlive a command that is killed.
            multiprocessing.set_start_method("fork", force=True)
        ranks = cfg.distributed_training
        arranged = ranks.distributed_init_method or ranks.distributed_port > 0 or ranks.distributed_no_spawn
        if (
            ranks.distributed_world_size == 1
            or arranged
            or os.environ.keys() >= _LAUNCHER_VARIABLES
            or not is_cpu_run(cfg)
        ):
            return original(cfg, main, **kwargs)
        with tempfile.TemporaryDirectory(prefix="fairseq-ranks-") as directory:
            arguments = main, cfg, kwargs, directory, multiprocessing.get_start_method()
            try:
                torch.multiprocessing.spawn(_run_rank, arguments, nprocs=ranks.distributed_world_size)
            except (ProcessExitedException, ProcessRaisedException) as error:  # torch has ended the other ranks
                sys.exit(f"error: {str(error).strip()}")

    utils.call_main = call_main
