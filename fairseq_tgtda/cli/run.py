"""`tgtda run SETTINGS -- OPTIONS`: a recipe script's settings, then its user's command line."""

import shlex
from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from ..config.corpus import CorpusConfig
from ..config.flags import parse_flags
from ..config.presets import LowResourcePreset, PaperPreset, Preset, ScoringConfig
from ..config.run import DownloadConfig, Overrides, RunConfig, Step, TrainingOptions
from ..config.systems import MODEL_ALIASES, MODELS, NOISE_TYPES, SYSTEMS, get_system
from ..errors import UserError
from ..pipeline.downloads import locate_text
from ..storage.run_directory import RunDirectory
from ..utils.processes import exit_on_signals
from . import prepare
from .arguments import RecipeParser, parse_non_negative_int, parse_positive_int
lazy from ..pipeline.runner import execute_run

_EPILOG = "Options of tgtda prepare go to it. Any other flag goes to fairseq-train."
_DATA_PREFIX = "DATA/"


def _add_run_options(parser: ArgumentParser) -> None:
    """Add the options that both a recipe and its user may give."""
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help="the run directory; give it again to continue a run")
    add("--system", help=f"{', '.join([*SYSTEMS, *NOISE_TYPES])}, or noise types joined by +")
    add("--model", type=lambda name: MODEL_ALIASES.get(name, name), choices=MODELS)
    add("--seed", type=parse_non_negative_int, metavar="N")
    add("--epochs", type=parse_positive_int, metavar="N", help="epochs to train for")
    add("--max-update", type=parse_positive_int, metavar="N", help="updates to train for")
    add("--max-tokens", type=parse_positive_int, metavar="N", help="tokens in a batch")
    add("--generate-flags", default="", metavar="'FLAGS'", help="more flags for fairseq-generate")
    add("--name", help="what tgtda compare calls the corpus")
    add("--label", help="what tgtda compare calls the system")
    add("--float32", action="store_true", help="train in float32, not in mixed precision")
    add("--prepare-only", action="store_true", help="stop before training")
    add("--data", type=Path, help=SUPPRESS)  # the recipes that take these two describe them
    add("--mirror", help=SUPPRESS)
    add("--share", type=Path, help=SUPPRESS)  # set by a study
    add("--synthetic-source-model", type=Path, help=SUPPRESS)  # set by back-translation


def _build_recipe_parser() -> RecipeParser:
    parser = RecipeParser(prog="tgtda run", usage="%(prog)s SETTINGS -- OPTIONS", epilog=_EPILOG)
    _add_run_options(parser)
    add = parser.add_argument
    add("--about", help="the text of the recipe's --help")
    add("--for", dest="model_settings", nargs=2, action="append", default=[], metavar=("MODELS", "'FLAGS'"))
    add("--downloads", metavar="NAME", help="the directory for downloads, beside the run directory")
    add("--fetch", nargs=2, action="append", default=[], metavar=("PATH", "SHA256"))
    add("--unpack", nargs="+", action="append", default=[], metavar=("ARCHIVE", "FILE"))
    add("--invented-text", action="store_true", help="DATA is the synthetic corpus")
    add("--paper", nargs=4, metavar=("NOAM_RATE", "WARM_UP", "UPDATES", "BATCHES"), help="train as the paper does")
    add("--score", nargs="+", default=[], choices=("multi-bleu", "moses", "lowercase"))
    add("--published", nargs=3, action="append", default=[], metavar=("MODEL", "SYSTEM", "BLEU"))
    parser.set_defaults(name="corpus", system="recommended", model="tiny", seed=1)
    return parser


def _select_preset(recipe: Namespace) -> Preset:
    if not recipe.paper:
        return LowResourcePreset()
    noam_rate, warmup_updates, update_count, batches_per_update = recipe.paper
    return PaperPreset(float(noam_rate), int(warmup_updates), int(update_count), int(batches_per_update))


def _build_download_config(recipe: Namespace, user: Namespace, run: RunDirectory, corpus_name: str) -> DownloadConfig:
    shared_cache = run.path.parent / "downloads" / (recipe.downloads or corpus_name)
    return DownloadConfig(
        user_directory=user.data or recipe.data,
        cache_directory=run.synthetic if recipe.invented_text else shared_cache,
        mirror=user.mirror or recipe.mirror,
        checksums=dict(recipe.fetch),
        archives={archive: members for archive, *members in recipe.unpack},
        is_synthetic=recipe.invented_text,
    )


def _build_overrides(args: Namespace, training_arguments: list[str]) -> Overrides:
    return Overrides(
        options=TrainingOptions(**{field.name: getattr(args, field.name) for field in fields(TrainingOptions)}),
        passthrough={
            Step.TRAIN: parse_flags(training_arguments),
            Step.GENERATE: parse_flags(args.generate_flags.split()),
        },
    )


def parse_run_config(arguments: list[str]) -> RunConfig:
    """Return the run that `arguments` request. The recipe's come before "--", and the user's after it."""
    separator_index = arguments.index("--") if "--" in arguments else len(arguments)
    recipe_parser = _build_recipe_parser()
    recipe, recipe_rest = recipe_parser.parse_own_arguments(arguments[:separator_index])
    user_parser = RecipeParser(usage=SUPPRESS, description=recipe.about, epilog=_EPILOG)
    _add_run_options(user_parser)
    user, user_rest = user_parser.parse_own_arguments(arguments[separator_index:])

    model = MODELS[user.model or recipe.model]
    for model_names, settings in recipe.model_settings:
        if model.name in model_names.split(","):
            recipe_rest += recipe_parser.parse_own_arguments(shlex.split(settings), recipe)[1]
    system = get_system(recipe.system if user.system is None else user.system)
    corpus_name = user.name or recipe.name
    run = RunDirectory((user.out or recipe.out or Path("runs", f"{corpus_name}-{system.name}")).resolve())

    downloads = _build_download_config(recipe, user, run, corpus_name)
    if user.data and not any(argument.startswith(_DATA_PREFIX) for argument in recipe_rest):
        raise UserError("this recipe takes no --data: name your files with --train (see --help)")
    for index, argument in enumerate(recipe_rest):
        if argument.startswith(_DATA_PREFIX):
            recipe_rest[index] = str(locate_text(downloads) / argument.removeprefix(_DATA_PREFIX))

    prepare_parser, output_argument = RecipeParser(add_help=False), f"--out={run.data}"
    prepare.add_arguments(prepare_parser)
    prepare_arguments, recipe_rest = prepare_parser.parse_own_arguments([output_argument, *recipe_rest])
    _, user_rest = prepare_parser.parse_own_arguments([output_argument, *user_rest], prepare_arguments)
    return RunConfig(
        output_directory=run.path,
        corpus_name=corpus_name,
        label=user.label or recipe.label,
        system=system,
        model=model,
        seed=recipe.seed if user.seed is None else user.seed,
        preset=_select_preset(recipe),
        recipe=_build_overrides(recipe, recipe_rest),
        user=_build_overrides(user, user_rest),
        scoring=ScoringConfig(**{mode.replace("-", "_"): True for mode in recipe.score}),
        corpus=CorpusConfig.from_arguments(prepare_arguments),
        downloads=downloads,
        published_bleu={(model_name, system_name): bleu for model_name, system_name, bleu in recipe.published},
        shared_corpus=user.share,
        synthetic_source_model=user.synthetic_source_model,
        prepare_only=user.prepare_only,
    )


def main(arguments: list[str]) -> None:
    exit_on_signals()
    execute_run(parse_run_config(arguments))
