"""Dev BLEU against CPU time on the first 10,000 Multi30k pairs, for the plugin and its peers, on one core each.

eole and JoeyNMT need environments of their own. Finished runs are kept in --work, so the command can be repeated.
"""

import csv
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from common import ONE_CORE, build_parser, describe_machine, print_table, run_on_one_core, run_timed
from race_peers import BEAM, Eole, Fairseq, Joeynmt, Peer

from fairseq_tgtda.evaluation.plots import Series, render_line_plot
from fairseq_tgtda.evaluation.score import Scorer
from fairseq_tgtda.text.subwords import merge_subwords
from fairseq_tgtda.utils.files import open_output, write_json, write_lines

Row = dict[str, str]
COLUMNS = ("system", "settings", "updates", "cpu_seconds", "dev_bleu")
BUDGET_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
RECIPES = [f"--system baseline --max-update {updates} --float32" for updates in (500, 1100)]
SYSTEMS = ("tgtda", "stock fairseq", "eole", "JoeyNMT")


def compute_bleu(lines: list[str], prepared: Path) -> float:
    references = (prepared / "data/raw/valid.de").read_text(encoding="utf-8").splitlines()
    assert len(lines) == len(references)
    return Scorer("de", multi_bleu=True, lowercase=True)(list(map(merge_subwords, lines)), [references])["bleu"]


def measure_peer(peer: Peer, budget: float) -> Iterator[tuple[int, float, float]]:
    """Yield the update, seconds and BLEU of the checkpoint nearest to each fraction of `budget` seconds."""
    clock_path = peer.work / "clock.json"
    if not clock_path.exists():
        shutil.rmtree(peer.work, ignore_errors=True)
        peer.work.mkdir(parents=True)
        save_times: dict[int, float] = {}
        with run_on_one_core(*peer.build_training_command(), log=peer.work / "train.log") as lines:
            for seconds, line in lines:
                if seconds > budget:
                    break
                if match := re.search(peer.checkpoint_pattern, line):
                    save_times[int(match[1])] = seconds
        write_json(clock_path, list(save_times.items()))
    times = dict(json.loads(clock_path.read_text()))
    target_times = [
        fraction * budget for fraction in BUDGET_FRACTIONS if fraction * budget > 100 or fraction == 1
    ]  # none is useful sooner
    for update in sorted({min(times, key=lambda update: abs(times[update] - seconds)) for seconds in target_times}):
        output = peer.work / f"valid.{update}.de"
        if not output.exists():
            write_lines(output, peer.translate_dev_set(update))
        yield update, times[update], compute_bleu(output.read_text(encoding="utf-8").splitlines(), peer.prepared)


def measure_recipe(recipe: list[object], flags: str, work: Path) -> tuple[int, float, float]:
    """Return the updates, training seconds and BLEU of a whole run, whose learning rate decays to zero."""
    clock_path, command = (
        work / "clock.json",
        [*recipe, *flags.split(), f"--generate-flags=--beam {BEAM}", "--out", work],
    )
    if not clock_path.exists():
        shutil.rmtree(work, ignore_errors=True)
        run_timed(*command, "--prepare-only")
        with run_on_one_core(*command, log=work / "race.log") as lines:
            write_json(clock_path, next(seconds for seconds, line in lines if line.startswith("== Translating")))
    run_timed(*command)
    scores = json.loads((work / "scores.json").read_text())
    return scores["updates"], json.loads(clock_path.read_text()), scores["dev_bleu"]


def read_rows(table: Path) -> list[Row]:
    return list(csv.DictReader(table.read_text().splitlines())) if table.exists() else []


def record_points(table: Path, system: str, settings: str, points: list[tuple[int, float, float]]) -> None:
    """Replace the rows of `table` for this `system` and `settings` by `points`."""
    rows = [list(row.values()) for row in read_rows(table) if (row["system"], row["settings"]) != (system, settings)]
    rows += [[system, settings, str(update), f"{seconds:.0f}", f"{score:.2f}"] for update, seconds, score in points]
    with open_output(table) as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows])


def render_plot(rows: list[Row]) -> str:
    """Return an SVG with each peer's best run, and one point for each whole run of the plugin."""
    all_series = []
    for system in SYSTEMS:
        system_rows = [row for row in rows if row["system"] == system]
        if system_rows and system != "tgtda":
            best = max(system_rows, key=lambda row: float(row["dev_bleu"]))
            system_rows = [row for row in system_rows if row["settings"] == best["settings"]]
        curve = sorted((float(row["cpu_seconds"]) / 60, float(row["dev_bleu"])) for row in system_rows)
        label = "tgtda baseline (Muon),\na whole run at each point" if system == "tgtda" else f"{system} (Adam)"
        all_series.append(Series(label, [curve]))
    title = "10,000 Multi30k pairs, English to German"
    return render_line_plot(all_series, title=title, x_label="minutes of CPU time on one core", y_label="dev BLEU")


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--eole", help="the eole command")
    arguments.add_argument("--joeynmt", help="a Python that has JoeyNMT")
    arguments.add_argument("--minutes", type=float, default=15, help="each peer's budget (default: 15)")
    arguments.add_argument(
        "--rate",
        dest="learning_rate",
        type=float,
        help="every peer's highest learning rate (default: each has its own)",
    )
    arguments.add_argument("--dropout", type=float, help="likewise")
    arguments.add_argument("--recipes", nargs="+", default=RECIPES, help="the flags of each run of the plugin, quoted")
    arguments.add_argument("--only", nargs="*", choices=SYSTEMS, default=SYSTEMS, help="with no name, only plots")
    arguments.add_argument("--table", type=Path, default=Path("docs/race.csv"), help="the plot goes beside it")
    args = arguments.parse_args()
    os.environ.update(ONE_CORE)
    work = args.work.resolve()
    recipe = ["tgtda", "recipe", "multi30k", "--limit", 10_000, *(["--data", args.multi30k] if args.multi30k else [])]
    for name, peer_class, program, learning_rate, dropout in (
        ("stock fairseq", Fairseq, "fairseq-train", 0.005, 0.25),
        ("eole", Eole, args.eole, 0.002, 0.1),
        ("JoeyNMT", Joeynmt, args.joeynmt, 0.002, 0.1),
    ):
        if program and name in args.only:
            run_timed(*recipe, "--prepare-only", "--out", work / "prepared")
            learning_rate, dropout = (
                args.learning_rate or learning_rate,
                dropout if args.dropout is None else args.dropout,
            )
            peer_directory = work / f"{peer_class.__name__.lower()}-{learning_rate}-{dropout}-{args.minutes:g}"
            points = measure_peer(
                peer_class(program, work / "prepared", peer_directory, learning_rate, dropout), 60 * args.minutes
            )
            record_points(args.table, name, f"rate {learning_rate} dropout {dropout}", list(points))
    for flags in args.recipes if "tgtda" in args.only else ():
        record_points(
            args.table,
            "tgtda",
            flags,
            [measure_recipe(recipe, flags, work / re.sub(r"[^\w.]+", "-", f"tgtda {flags}"))],
        )
    rows = read_rows(args.table)
    write_lines(args.table.with_suffix(".svg"), [render_plot(rows)])
    print(describe_machine())
    print_table([COLUMNS, *(list(row.values()) for row in rows)])


if __name__ == "__main__":
    main()
