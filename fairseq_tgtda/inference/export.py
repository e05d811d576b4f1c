"""Writes a directory that translates without this plugin's training code."""

import dataclasses
import tempfile
import zipfile
from argparse import Namespace
from pathlib import Path
from typing import Any

lazy from fairseq.models import ARCH_MODEL_NAME_REGISTRY, MODEL_REGISTRY
lazy from fairseq.tasks.translation import TranslationConfig

from ..errors import UserError
from ..storage.run_directory import RunDirectory
from ..text.corpus import SETTINGS_FILE, PreparedCorpus
from ..text.profile import PROFILE_FILE
from ..utils.files import require_new_directory, write_atomically, write_json, write_lines
from .card import PROGRAM, format_readme
from .decoding import read_decoding, write_decoding
from .engines import import_ctranslate2, warn_of_unsupported_options
lazy from ..storage import checkpoints
lazy from .transformers_export import write_transformers_model


def _write_stock_checkpoint(
    source: Path, target: Path, languages: tuple[str, str], *, required_families: tuple[str, ...]
) -> None:
    """Rename the task, criterion and architecture to stock fairseq's. The weights are unchanged."""
    from ..plugin import registry  # noqa: F401

    checkpoint = checkpoints.load_checkpoint(source)
    cfg = checkpoint["cfg"]
    model = checkpoints.get_model_settings(checkpoint)
    arch = model["arch"]
    family = ARCH_MODEL_NAME_REGISTRY.get(arch)
    if family not in (required_families or MODEL_REGISTRY) or family == "tgtda_rnnsearch":
        library = "CTranslate2" if required_families else "stock fairseq"
        raise UserError(f"{library} has no model like {arch}; tgtda translate runs the run directory itself")
    arch = family if arch.startswith("tgtda_") else arch
    stock = {"task": "translation", "criterion": "label_smoothed_cross_entropy", "optimizer": "adam"}
    cfg["model"] = Namespace(**{**model, **stock, "_name": arch, "arch": arch, "user_dir": None, "data": "."})
    cfg["task"] = {field.name: cfg["task"].get(field.name) for field in dataclasses.fields(TranslationConfig)}
    cfg["task"].update(_name=stock["task"], data=".", source_lang=languages[0], target_lang=languages[1])
    cfg["task"].update(eval_bleu=False, eval_bleu_detok="space", eval_bleu_detok_args="{}")
    cfg["criterion"], cfg["optimizer"] = {"_name": stock["criterion"]}, {"_name": stock["optimizer"]}
    cfg["common"]["user_dir"] = None
    checkpoints.save_model(checkpoint, target)


def _write_dictionaries(corpus: PreparedCorpus, directory: Path) -> None:
    for side in (0, 1):
        entries = (f"{subword} {count}" for subword, count in corpus.dictionaries[side].items())
        write_lines(directory / corpus.get_dictionary_path(side).name, entries)


def _remove_checksums(inputs: dict[str, list[dict[str, str]]]) -> dict[str, Any]:
    """Return `inputs` without the checksums of text files, since a short file can be guessed from its checksum.

    Those of a single corpus cover all of the training text. They are kept, so that --from can repeat its split.
    """
    stems = {file["name"].partition(".")[0] for file in inputs.get("train", ())}
    is_single_corpus = len(stems) == 1 and len(inputs["train"]) <= 2
    public_roles = ("from", "train") if is_single_corpus else ("from",)
    return {
        role: files if role in public_roles else [{"name": file["name"]} for file in files]
        for role, files in inputs.items()
    }


def _write_text_processing(corpus: PreparedCorpus, directory: Path) -> None:
    """Write the files that `PreparedCorpus` reads. They hold no rare word, and no checksum of a word or sentence."""
    write_json(directory / SETTINGS_FILE, corpus.manifest | {"inputs": _remove_checksums(corpus.manifest["inputs"])})
    corpus.profile.write(directory / PROFILE_FILE)
    _write_dictionaries(corpus, directory)
    for side in (0, 1):
        write_lines(directory / corpus.get_codes_path(side).name, [corpus.codes[side].rstrip("\n")])


def _convert_to_ctranslate2(model: Path, corpus: PreparedCorpus, directory: Path, quantization: str) -> None:
    converters = import_ctranslate2().converters
    with tempfile.TemporaryDirectory() as temporary_directory:
        stock_path = Path(temporary_directory, "model.pt")
        _write_stock_checkpoint(model, stock_path, corpus.names, required_families=("transformer",))
        _write_dictionaries(corpus, Path(temporary_directory))
        try:
            converter = converters.FairseqConverter(str(stock_path), temporary_directory, *corpus.names)
            converter.convert(str(directory), quantization=quantization)
        except ValueError as error:
            raise UserError(f"CTranslate2 cannot convert this model: {' '.join(str(error).split())}") from None


def _write_program(path: Path) -> None:
    """Write this package as an executable archive, since installing it would also install torch and fairseq."""
    package = Path(__file__).parents[1]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(package.rglob("*.py")):
            archive.write(file, file.relative_to(package.parent))
        archive.writestr("__main__.py", "from fairseq_tgtda.cli.main import main\n\nmain()\n")


def export_model(
    run: Path, out: Path | None = None, *, ctranslate2: bool = False, int8: bool = False, transformers: bool = False
) -> Path:
    """Write the model of `run` with its text processing and decoding settings, and return the directory.

    `int8` implies `ctranslate2`. With `transformers`, only that library reads the result.
    """
    if transformers and (ctranslate2 or int8):
        raise UserError("--int8 quantizes a CTranslate2 model, not one for transformers")
    corpus, model = PreparedCorpus(run), checkpoints.find_usable_model(run)
    if not corpus.profile.min_support:
        raise UserError(
            f"{corpus.directory} lists rare words, and has no training text to identify them: "
            "export the run directory that holds the training text"
        )
    decodings = {direction: read_decoding(run, direction) for direction in corpus.directions}
    convert = ctranslate2 or int8
    default_name = "ctranslate2-int8" if int8 else "ctranslate2" if ctranslate2 else "fairseq"
    out = out or run / "export" / ("transformers" if transformers else default_name)
    require_new_directory(out)
    with write_atomically(out) as directory:
        if transformers:
            write_transformers_model(model, corpus, decodings[corpus.directions[0]], directory)
            write_lines(directory / "README.md", format_readme(run, transformers=True))
            return out
        if convert:
            warn_of_unsupported_options(decodings[corpus.directions[0]].options)
            _convert_to_ctranslate2(model, corpus, directory, "int8" if int8 else "float32")
            _write_program(directory / PROGRAM)
        else:
            _write_stock_checkpoint(model, RunDirectory(directory).model, corpus.names, required_families=())
        _write_text_processing(corpus, directory)
        write_decoding(directory, decodings)
        write_lines(directory / "README.md", format_readme(run, ctranslate2=convert, int8=int8))
    return out
