"""Groups outputs into systems, and tests each system against its baseline."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Any

from sacrebleu.significance import PairedTest

from ..errors import UserError
from .contamination import NOT_COUNTED, Contamination, explain_contamination
from .outputs import EvaluationTask, SystemOutput
from .score import METRICS

RESAMPLE_COUNT = 1000
_REQUIRED_COLUMNS = ("gain", "p")


@dataclass
class System:
    name: str
    outputs: list[SystemOutput]  # in order of seed
    gain: float | None = None
    p_value: float | None = None

    def get_values(self, key: str) -> list[float]:
        return [output.metrics[key] for output in self.outputs if key in output.metrics]

    def format_mean(self, key: str) -> str:
        """Return the mean of the metric `key`, with its standard deviation if there are several seeds."""
        values = self.get_values(key)
        if len(values) > 1:
            return f"{mean(values):.2f} ± {stdev(values):.2f}"
        return f"{values[0]:.2f}" if values else ""


def compute_significance(system: System, baseline: System, key: str) -> tuple[float, float]:
    """Return the gain of `system` over `baseline` in the metric `key`, and its p-value.

    Each seed is paired with the baseline's run of that seed, and a plain file with every seed. The p-value is the
    largest of the pairs', or 1 if a pair's gain has the other sign.
    """
    gain = mean(system.get_values(key)) - mean(baseline.get_values(key))
    task, p_values = system.outputs[0].task, []
    metrics = {key: task.scorer.build_metric(key, task.references)}
    for output in system.outputs:
        counterparts = [other for other in baseline.outputs if output.seed in (other.seed, None)]
        for other in counterparts or baseline.outputs[:1]:
            pair = [(each.system, task.scorer.preprocess_lines(key, each.hypotheses)) for each in (other, output)]
            results: Any = PairedTest(pair, metrics, None, "bs", RESAMPLE_COUNT)()[1]
            _, (baseline_result, result) = results.values()
            has_same_sign = (result.score - baseline_result.score) * gain > 0
            p_values.append(result.p_value if has_same_sign else 1.0)
    return gain, max(p_values)


def _format_contamination(counts: Sequence[Contamination | None]) -> str:
    """Return the largest of the seeds' `counts`, or an empty string if there is none."""
    return str(max(filter(None, counts), key=lambda count: count.lines_in_training, default=""))


@dataclass
class Comparison:
    """The systems of one task: the baseline, then the others in descending order of `metric`."""

    title: str
    task: EvaluationTask
    metric: str
    systems: list[System]

    def format_note(self) -> str:
        """Return the text that says how the table's numbers were computed."""
        baseline = self.systems[0]
        outputs = [output for system in self.systems for output in system.outputs]
        note = f"Test {METRICS[self.metric]} ({baseline.outputs[0].signatures[self.metric]})"
        if len(outputs) == len(self.systems):
            note += f". Gain is over {baseline.name}. p is from a paired bootstrap test ({RESAMPLE_COUNT} resamples)."
        else:
            note += (
                f", as mean ± standard deviation over seeds. Gain is over {baseline.name}. p is the largest of the "
                f"seeds' paired bootstrap tests ({RESAMPLE_COUNT} resamples), or 1 if a seed's gain has the other sign."
            )
        counts = [count for output in outputs for count in (output.test_contamination, output.dev_contamination)]
        return f"{note} Test set: {self.task.origin}. {explain_contamination(counts)}".rstrip()

    def _build_row(self, system: System) -> dict[str, str]:
        name, seconds = METRICS[self.metric], system.get_values("train_seconds")
        runs = [output for output in system.outputs if output.seed is not None]
        return {
            "system": system.name,
            name: system.format_mean(self.metric),
            "gain": "" if system.gain is None else f"{system.gain:+.2f}",
            "p": "" if system.p_value is None else f"{system.p_value:.3f}",
            **{title: system.format_mean(key) for key, title in METRICS.items() if key != self.metric},
            "dev BLEU": system.format_mean("dev_bleu"),
            "minutes": f"{mean(seconds) / 60:.1f}" if seconds else "",
            f"{name} by seed": ", ".join(f"{run.seed}: {run.metrics[self.metric]:.2f}" for run in runs),
            "test lines in training": _format_contamination([run.test_contamination for run in runs]),
            "dev lines in training": _format_contamination([run.dev_contamination for run in runs]),
        }

    def build_table(self) -> list[list[str]]:
        """Return the header and one row for each system, without the columns that are empty for all."""
        rows = list(map(self._build_row, self.systems))
        header = [name for name in rows[0] if name in _REQUIRED_COLUMNS or any(row[name] for row in rows)]
        defaults = [NOT_COUNTED if name.endswith("in training") else "" for name in header]
        return [
            header,
            *([row[name] or default for name, default in zip(header, defaults, strict=True)] for row in rows),
        ]


def _group_systems(outputs: Sequence[SystemOutput]) -> list[System]:
    by_name: dict[str, dict[int | None, SystemOutput]] = defaultdict(dict)
    for output in outputs:
        if output.task.scorer != outputs[0].task.scorer:
            raise UserError(f"{output.path} and {outputs[0].path} were scored differently, so they cannot be compared")
        if (other := by_name[output.system].setdefault(output.seed, output)) is not output:
            raise UserError(f"{output.path} and {other.path} are both {output.system}, seed {output.seed}: use --label")
    return [System(name, sorted(seeds.values(), key=lambda each: each.seed or 0)) for name, seeds in by_name.items()]


def compare_outputs(outputs: Sequence[SystemOutput], baseline_name: str | None, metric: str) -> list[Comparison]:
    """Return one comparison for each task. The default baseline is "baseline", or the first that is not a child."""
    names = dict.fromkeys(output.system for output in outputs)
    if baseline_name and baseline_name not in names:
        raise UserError(f"--baseline {baseline_name}: no run has that system; there are {', '.join(names)}")
    groups: dict[tuple[str, str, str], list[SystemOutput]] = defaultdict(list)
    for output in outputs:
        groups[output.table_task.key].append(output)
    title_counts = Counter((corpus, model) for corpus, model, _ in groups)

    def rank_as_baseline(system: System) -> tuple[bool, bool]:
        return system.name != (baseline_name or "baseline"), system.outputs[0].ancestor_task is not None

    comparisons = []
    for group in groups.values():
        task = group[0].table_task
        title = ", ".join(filter(None, (task.corpus, task.model)))
        if title_counts[task.corpus, task.model] > 1:
            title += f" ({task.data_description}; data {task.data_checksum})"
        baseline, *others = sorted(_group_systems(group), key=rank_as_baseline)
        for system in others:
            system.gain, system.p_value = compute_significance(system, baseline, metric)
        others.sort(key=lambda system: -mean(system.get_values(metric)))
        comparisons.append(Comparison(title, task, metric, [baseline, *others]))
    return comparisons
