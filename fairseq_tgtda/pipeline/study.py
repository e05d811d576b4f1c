"""A study: every system with every seed, in a pool of processes, then compared."""

import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import STDOUT, Popen

from ..errors import UserError
from ..evaluation.report import write_report
from ..storage.run_directory import RunDirectory
from ..utils.hardware import count_cores, count_gpus
from ..utils.processes import start_child_process
from .progress import log_stage
from .scripts import build_environment, build_recipe_command, run_recipe


def _build_job_environments(job_count: int | None, run_count: int) -> list[dict[str, str]]:
    """Return the environment of each concurrent job. Single-threaded runs in parallel have the best throughput."""
    gpu_count = count_gpus()
    devices = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpu_count)))).split(",")
    job_count = job_count or gpu_count or min(count_cores(), run_count)
    threads = {"OMP_NUM_THREADS": str(max(count_cores() // job_count, 1))}
    return [
        build_environment(**threads, **({"CUDA_VISIBLE_DEVICES": devices[job_index % gpu_count]} if gpu_count else {}))
        for job_index in range(job_count)
    ]


def _run_commands(study: RunDirectory, commands: dict[str, list[str]], job_count: int | None) -> list[str]:
    """Run `commands`, at most `job_count` at a time, and return the names of those that failed."""
    waiting, idle_environments, failed = list(commands), _build_job_environments(job_count, len(commands)), []
    running: dict[str, tuple[Popen[bytes], dict[str, str]]] = {}
    with ExitStack() as stack:
        while waiting or running:
            while waiting and idle_environments:
                name, environment = waiting.pop(0), idle_environments.pop(0)
                log_stage(f"{name}: started; progress is in {study.get_log_path(name)}")
                with study.get_log_path(name).open("ab") as log:
                    child = start_child_process(commands[name], env=environment, stdout=log, stderr=STDOUT)
                    running[name] = stack.enter_context(child), environment
            time.sleep(0.1)
            for name in [name for name, (process, _) in running.items() if process.poll() is not None]:
                process, environment = running.pop(name)
                idle_environments.append(environment)
                if process.returncode:
                    failed.append(name)
                    output = study.get_log_path(name).read_text(encoding="utf-8", errors="replace")
                    last_line = output.rstrip().rpartition("\n")[2]
                    print(f"{name}: {last_line}", file=sys.stderr)
                else:
                    log_stage(f"{name}: {'finished' if RunDirectory(study.path / name).scores.exists() else 'paused'}")
    return failed


def run_study(
    output_directory: Path,
    recipe: str,
    recipe_arguments: list[str],
    systems: dict[str, list[str]],
    seeds: list[int],
    job_count: int | None,
) -> None:
    """Run `recipe` with `recipe_arguments` for every system and seed. `systems` maps a label to a name and flags."""
    study, corpus = RunDirectory(output_directory), output_directory / "corpus"
    with study.acquire_lock():
        run_recipe(recipe, *recipe_arguments, "--out", corpus, "--prepare-only")
        if "--prepare-only" in recipe_arguments:
            return
        commands = {}
        for seed in seeds:
            for label, system in systems.items():
                name = f"{label}-seed{seed}"
                run_arguments = ["--label", label, "--seed", seed, "--share", corpus, "--out", output_directory / name]
                commands[name] = build_recipe_command(recipe, *recipe_arguments, "--system", *system, *run_arguments)
        if failed := _run_commands(study, commands, job_count):
            raise UserError(f"{failed[0]} failed: see {study.get_log_path(failed[0])}")
        if all(RunDirectory(output_directory / name).scores.exists() for name in commands):
            write_report(
                [output_directory], csv=output_directory / "results.csv", html=output_directory / "report.html"
            )
        else:
            log_stage("Paused. Run the same command again to continue")
