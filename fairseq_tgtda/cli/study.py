"""`tgtda recipe study`."""

import re
from pathlib import Path

from ..config.systems import get_system
from ..errors import UserError
from ..pipeline.scripts import list_recipes
from ..pipeline.study import run_study
from ..utils.processes import exit_on_signals
from .arguments import RecipeParser, parse_non_negative_int, parse_positive_int

_DESCRIPTION = """Trains several systems with several seeds on one corpus, side by side, and compares them.
Run it again to continue, or to add systems or seeds. It writes DIR/results.csv and DIR/report.html."""


def _parse_systems(entries: list[str]) -> dict[str, list[str]]:
    """Return the system name and flags for each label in the `entries` of --systems."""
    systems = {}
    for entry in (part for argument in entries for part in ([argument] if "=" in argument else argument.split(","))):
        label, _, command = entry.partition("=")
        if not re.fullmatch(r"[^\W_][\w.+-]*", label):
            raise UserError(f"--systems {entry}: a label has letters, digits and ._+- only")
        if label in systems:
            raise UserError(f"--systems names {label} twice")
        systems[label] = command.split() or [label]
        get_system(systems[label][0])
    return systems


def main(arguments: list[str]) -> None:
    parser = RecipeParser(prog="tgtda recipe study", description=_DESCRIPTION, epilog="Other options go to the recipe.")
    add = parser.add_argument
    add(
        "--recipe",
        default="corpus",
        choices=[name for name in list_recipes() if name not in ("study", "backtranslation")],
    )
    add(
        "--systems",
        nargs="+",
        default=["baseline", "tgt-da", "recommended"],
        help="default: baseline tgt-da recommended; 'LABEL=SYSTEM FLAGS…' is a system with flags of its own",
    )
    add(
        "--seeds",
        nargs="+",
        type=lambda text: [parse_non_negative_int(seed) for seed in text.replace(",", " ").split()],
        default=[[1, 2, 3]],
        help="default: 1 2 3",
    )
    add(
        "--jobs",
        type=parse_positive_int,
        metavar="N",
        help="runs at once; default: one for each GPU, or else for each core",
    )
    add("--out", type=Path, default=Path("runs/study"), metavar="DIR")
    args, recipe_arguments = parser.parse_own_arguments(arguments)
    for flag in {"--seed", "--system"} & {argument.partition("=")[0] for argument in recipe_arguments}:
        raise UserError(f"a study takes {flag}s")
    exit_on_signals()
    seeds = list(dict.fromkeys(seed for group in args.seeds for seed in group))
    run_study(args.out.resolve(), args.recipe, recipe_arguments, _parse_systems(args.systems), seeds, args.jobs)
