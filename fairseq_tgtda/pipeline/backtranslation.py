"""Back-translation: a reverse model, synthetic pairs made with it, and a model trained on both corpora."""

from functools import cache
from itertools import batched, chain
from pathlib import Path

from ..errors import UserError
from ..inference.translator import Translator
from ..storage.run_directory import RunDirectory
from ..text.corpus import Direction, PreparedCorpus
from ..text.lines import read_lines
from ..utils.files import compute_sha256, write_lines
from .progress import log_stage
from .scripts import run_recipe

_SHARD_LINES = 10_000


def _record_input_checksums(run: RunDirectory, reverse_model: Path, mono_path: Path, *, has_output: bool) -> None:
    """Store the checksums of the inputs. If `has_output`, they must equal those already stored."""
    model_paths = filter(Path.exists, (reverse_model / "model.bin", RunDirectory(reverse_model).model))
    for name, path in (("mono", mono_path), *(("reverse-model", model_path) for model_path in model_paths)):
        checksum_path, checksum = run.synthetic / f"{name}.sha256", compute_sha256(path)
        if has_output and checksum_path.exists() and checksum_path.read_text().strip() != checksum:
            raise UserError(f"--{name} {path} changed since {run.synthetic} was made. Choose another --out")
        write_lines(checksum_path, [checksum])


def _write_synthetic_pairs(
    run: RunDirectory, reverse_model: Path, reverse_direction: Direction, mono_path: Path, encoding: str
) -> None:
    """Write synthetic/pairs.LANG for both languages. Shards in the scratch directory let a killed command resume."""
    source, target = reverse_direction
    input_path, output_path = (run.synthetic / f"pairs.{language}" for language in reverse_direction)
    _record_input_checksums(run, reverse_model, mono_path, has_output=input_path.exists())
    if output_path.exists():
        return
    if not input_path.exists():
        run.clear_scratch()  # any shards translate an input that was deleted
    write_lines(input_path, read_lines(mono_path, encoding))
    get_translator = cache(lambda: Translator(reverse_model, source=source, target=target, beam=5))
    shard_paths = []
    for index, lines in enumerate(batched(read_lines(input_path), _SHARD_LINES, strict=False)):
        shard_paths.append(run.scratch / f"shard{index}")
        if not shard_paths[-1].exists():
            write_lines(shard_paths[-1], get_translator().stream(lines))
            print(f"  {index * _SHARD_LINES + len(lines):,} lines", flush=True)
    write_lines(output_path, chain.from_iterable(map(read_lines, shard_paths)))
    run.clear_scratch()


def run_backtranslation(
    output_directory: Path,
    direction: Direction,
    mono_path: Path,
    encoding: str,
    reverse_model: Path | None,
    recipe_arguments: list[str],
) -> None:
    """Train a model for `direction` in `output_directory`/forward, with the back-translation of `mono_path`.

    `recipe_arguments` go to the corpus recipe for both models. A reverse model is trained if `reverse_model` is None.
    """
    run = RunDirectory(output_directory)
    with run.acquire_lock():
        # The user's model may have been trained on the dev and test sets, and passes them on through its output.
        provenance = ["--synthetic-source-model", reverse_model.resolve()] if reverse_model else []
        if reverse_model is None:
            # Both directions hold out the same pairs, so this reverse model never sees the test set.
            reverse_model = output_directory / "reverse"
            run_recipe("corpus", *recipe_arguments, "--reverse", "--out", reverse_model)
            if not RunDirectory(reverse_model).scores.exists():  # paused, or only prepared
                return
        reverse_direction = PreparedCorpus(reverse_model).find_direction(*reversed(direction))
        log_stage(f"Translating {mono_path}")
        _write_synthetic_pairs(run, reverse_model, reverse_direction, mono_path, encoding)
        forward_arguments = ["--synthetic", run.synthetic / "pairs", *provenance, "--out", output_directory / "forward"]
        run_recipe("corpus", "--label", "back-translation", *recipe_arguments, *forward_arguments)
