"""Puts a run that began `--from` another into that run's table, if they have the same test set."""

from collections.abc import Sequence
from dataclasses import replace

from .outputs import SystemOutput


def _has_same_test(first: SystemOutput, second: SystemOutput) -> bool:
    return all(getattr(first.task, name) == getattr(second.task, name) for name in ("sources", "references", "scorer"))


def _find_root(child: SystemOutput, runs: Sequence[SystemOutput]) -> SystemOutput:
    """Return the run in whose table `child` belongs: of `runs` with its test set, the likeliest first ancestor.

    A run records only the checksums of its parent's subwords, and an export may change those. So they decide between
    candidates, but are not required.
    """
    candidates = [run for run in runs if _has_same_test(run, child)]
    all_parent_checksums = {run.parent_checksums for run in candidates}

    def rank_candidate(run: SystemOutput) -> tuple[bool, ...]:
        is_own_parent = run.subword_checksums <= child.parent_checksums
        is_any_parent = any(run.subword_checksums <= checksums for checksums in all_parent_checksums)
        if run.parent_checksums:  # the same order for every child, so that all choose one table
            return True, not is_any_parent
        return False, run.task.model != child.task.model, not is_own_parent, not is_any_parent

    return min(candidates, key=rank_candidate)


def attach_children(runs: Sequence[SystemOutput]) -> list[SystemOutput]:
    """Return `runs`, with each child assigned to its ancestor's table and named after its own data."""
    outputs = []
    from_scratch = {(run.task.key, run.system) for run in runs if not run.parent_checksums}
    for run in runs:
        root = _find_root(run, runs) if run.parent_checksums else run
        is_distinct_in_table = root.task.key == run.task.key and (run.task.key, run.system) not in from_scratch
        if root is run or is_distinct_in_table:
            outputs.append(run)
            continue
        name = f"{run.system}, fine-tuned ({run.task.data_description}; data {run.task.data_checksum})"
        outputs.append(replace(run, system=name, ancestor_task=root.task))
    return outputs
