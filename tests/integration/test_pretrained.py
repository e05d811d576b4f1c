"""A pretrained model is imported exactly, fine-tuned, and exported again."""

import json
import shutil
from functools import partial

import pytest
import torch
import transformers
from support.cache import build_cached
from support.commands import GREEDY, read_file_lines, read_json, run_tgtda
from support.corpora import get_all_set_flags, run_prepare, write_aligned_files
from support.pretrained_models import (
    FAMILIES,
    assert_same_outputs,
    load_pretrained_model,
    translate_with_transformers,
    write_pretrained_model,
)

from fairseq_tgtda import Translator
from fairseq_tgtda.cli.run import parse_run_config
from fairseq_tgtda.data.lineage import ParentModel
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.evaluation.runs import read_run
from fairseq_tgtda.inference.engines import CTranslate2Engine, FairseqEngine, search_hypotheses
from fairseq_tgtda.inference.export import export_model
from fairseq_tgtda.pipeline.parent import write_initial_weights
from fairseq_tgtda.pipeline.pretrained import select_pretrained_preset, write_pretrained_weights
from fairseq_tgtda.pipeline.settings import build_training_flags
from fairseq_tgtda.storage.checkpoints import load_checkpoint
from fairseq_tgtda.storage.run_directory import RunDirectory
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.text.tags import SOURCE_TAG, TARGET_TAG

EMBEDDINGS = "encoder.embed_tokens.weight"
CHEROKEE = str.maketrans("abcdefghijklmnopqrstuvwxyz", "ᎠᎡᎢᎣᎤᎥᎦᎧᎨᎩᎪᎫᎬᎭᎮᎯᎰᎱᎲᎳᎴᎵᎶᎷᎸᎹ")


@pytest.fixture(scope="module")
def columns(text):
    return [read_file_lines(text / f"train.{language}") for language in ("en", "xx")]


@pytest.fixture(scope="module")
def models(tmp_path_factory, columns):
    def build(directory):
        for family in [*FAMILIES, "mbart25"]:
            write_pretrained_model(family, columns[0] + columns[1], directory / family)

    return build_cached(tmp_path_factory, "pretrained-models", build)


def import_model(model, directory, columns, *flags):
    """Prepare `columns` for `model`, and return the run with its initial weights, and its corpus."""
    prefix = write_aligned_files(directory, "text", *("\n".join(lines) for lines in columns))
    run_prepare(directory, *get_all_set_flags(prefix), "--skip-checks --from", model, *flags, out="run/data")
    run, corpus = RunDirectory(directory / "run"), PreparedCorpus(directory / "run")
    write_pretrained_weights(model, run, corpus)
    return run, corpus


@pytest.mark.parametrize("family", FAMILIES)
def test_the_import_has_the_tokens_logits_and_greedy_output_of_transformers(family, models, columns, tmp_path):
    run, corpus = import_model(models / family, tmp_path, columns)
    counts = corpus.manifest["report"]["vocabulary"]
    assert counts["kept"] < counts["original"] - 10  # Russian and Greek
    assert_same_outputs(*load_pretrained_model(family, models / family), run, corpus, [lines[:4] for lines in columns])


@pytest.mark.parametrize("family", FAMILIES)
def test_new_characters_and_symbols_in_the_text_survive(family, models, columns, tmp_path):
    sources = [*columns[0], "a <s> dog </s> and <unk> <tgt_lang> eng_Latn madeupword0000 → ж"]
    targets = [
        line.translate(CHEROKEE) for line in [*columns[1], "una qzxqzx qzxqzx qzxqzx kanoim felikoim loim voket"]
    ]
    run, corpus = import_model(models / family, tmp_path, [sources, targets])
    processor = TextProcessor(corpus)
    for side, lines in enumerate([sources, targets]):
        stored = read_file_lines(corpus.directory / f"train.{corpus.names[side]}")
        assert list(map(processor.decode, stored)) == lines
        assert set(" ".join(stored).split()) <= set(corpus.dictionaries[side])
    assert len(load_checkpoint(run.initial_weights)["model"][EMBEDDINGS]) == len(corpus.dictionaries[0]) + 4
    if family != "bart":  # its byte-level vocabulary lacks no character
        assert len(processor.to_subwords(targets[0])) < len(targets[0]) / 2
        assert not any("qzx".translate(CHEROKEE) in entry for entry in corpus.dictionaries[0])  # a rare word


def test_a_new_language_starts_from_a_related_tag_or_from_the_mean(models, columns, tmp_path):
    model, tokenizer = load_pretrained_model("nllb", models / "nllb")
    rows, flags = model.model.shared.weight.detach(), ["--train", tmp_path / "text.en", tmp_path / "text.de", "-t bzd"]
    flags += ["--valid", *flags[1:3], "--test", *flags[1:3]]
    tags = [token for token in tokenizer.all_special_tokens if "_" in token]
    for related, tokens in (("--related-language bzd=es", ["spa_Latn"]), ("", tags)):
        run, corpus = import_model(models / "nllb", tmp_path, columns, *flags, related)
        actual = load_checkpoint(run.initial_weights)["model"][EMBEDDINGS][
            4 + [*corpus.dictionaries[1]].index(TARGET_TAG)
        ]
        torch.testing.assert_close(actual, rows[tokenizer.convert_tokens_to_ids(tokens)].mean(dim=0))
        shutil.rmtree(run.path)


def test_the_mask_is_not_barts_first_token(models, columns, tmp_path):
    run, corpus = import_model(models / "bart", tmp_path, columns)
    rows = load_checkpoint(run.initial_weights)["model"][EMBEDDINGS]
    assert corpus.language_tags == [[TARGET_TAG], [TARGET_TAG]] and SOURCE_TAG not in corpus.dictionaries[0]
    assert not torch.equal(rows[0], rows[4 + list(corpus.dictionaries[0]).index(TARGET_TAG)])


@pytest.mark.parametrize(
    ("family", "config", "flags", "message"),
    [
        ("nllb", {"model_type": "t5"}, "", "architecture is 't5'"),
        ("nllb", {"model_type": "custom", "auto_map": {"AutoConfig": "code.Config"}}, "", "architecture is 'custom'"),
        ("nllb", {"activation_function": "silu"}, "", "must be relu or gelu"),
        ("nllb", {"encoder_layers": 3}, "", "its weights lack"),
        ("nllb", {}, "--lowercase", "leave out --lowercase"),
        ("nllb", {}, "--both-directions", "one direction"),
        ("nllb", {}, "--related-language de=zzz", "has only"),
        ("nllb", {}, "--related-language fr=es", "neither -s nor -t"),
        ("bart", {}, "--related-language de=es", "no language tags"),
        ("mbart25", {}, "", "use an mBART-50 model"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name(family, config, flags, message, models, columns, tmp_path):
    model = shutil.copytree(models / family, tmp_path / "model")
    (model / "config.json").write_text(json.dumps(read_json(model / "config.json") | config))
    with pytest.raises(UserError, match=message):
        import_model(model, tmp_path, columns, flags)


def test_weights_in_a_pickle_are_loaded_only_if_they_are_plain_tensors(models, columns, tmp_path):
    model = shutil.copytree(models / "nllb", tmp_path / "model")
    weights = load_pretrained_model("nllb", model)[0].state_dict()
    (model / "model.safetensors").unlink()
    torch.save(weights, model / "pytorch_model.bin")
    run, corpus = import_model(model, tmp_path, columns)
    torch.save(weights | {"extra": partial(print)}, model / "pytorch_model.bin")
    with pytest.raises(UserError, match="cannot be loaded"):
        write_pretrained_weights(model, run, corpus)


@pytest.fixture(scope="module")
def finetuned(tmp_path_factory, models, text):
    """A run that was paused once, and whose parent was deleted before it continued."""

    def build(directory):
        parent = shutil.copytree(models / "nllb", directory / "small-nllb")
        sets = [word for name in ("train", "valid", "test") for word in (f"--{name}", text / name)]
        command = ["recipe corpus -s en -t xx --related-language xx=de --max-update 60 --lr 0.01", GREEDY, *sets]
        command += ["--from", parent, "--out", directory / "run"]
        paused = run_tgtda(*command, "--stop-time-hours 1e-9")
        output = paused.stdout + paused.stderr
        shutil.rmtree(parent)
        (directory / "output.txt").write_text(output + run_tgtda(*command).stdout)

    return build_cached(tmp_path_factory, "pretrained-run", build) / "run"


def test_fine_tuning_resumes_and_reports_its_gain(finetuned):
    output, flags = (finetuned.parent / "output.txt").read_text(), read_file_lines(finetuned / "train.flags")
    assert output.count("before fine-tuning: dev BLEU") == 1 and "Loaded checkpoint at update 1" in output
    assert "Warning" not in output and "nanobind" not in output
    assert {"--arch=transformer", "--optimizer=adam", "--consistency-weight=1"} <= set(flags)
    scores = read_json(finetuned / "scores.json")
    assert scores["updates"] == 60
    assert scores["sets"]["valid"]["chrf"] > read_json(finetuned / "scores.untuned.json")["chrf"] + 3


def test_a_fine_tuned_run_translates_and_keeps_protected_spans(finetuned):
    translator = Translator(finetuned)
    assert translator.translate(read_file_lines(finetuned / "data/raw/test.en")) == read_file_lines(
        finetuned / "test.hyp"
    )
    (output,) = translator.translate(["the dog sees https://example.org/a_b and 1234."])
    assert "https://example.org/a_b" in output and "1234" in output and "<" not in output


def test_each_engine_and_search_begins_with_the_target_tag(models, columns, tmp_path):
    run, corpus = import_model(models / "mbart50", tmp_path, columns)
    run.initial_weights.rename(run.model)
    sources = [TextProcessor(corpus).encode(line).split() for line in columns[0][:3]]
    converted = export_model(run.path, ctranslate2=True)
    assert "tokenizers" in (converted / "README.md").read_text()
    engines = [FairseqEngine([run.model], corpus, "cpu"), CTranslate2Engine(converted, corpus)]
    for options in ({"beam": 1}, {"beam": 3}, {"mbr": 4}):
        results = [search_hypotheses(engine, corpus, options, sources) for engine in engines]
        for subwords, _ in (hypothesis for result in results for hypotheses in result for hypothesis in hypotheses):
            assert subwords[0] == TARGET_TAG and subwords[1:] and not {SOURCE_TAG, TARGET_TAG} & set(subwords[1:])
        if options == {"beam": 1}:
            assert [each[0][0] for each in results[0]] == [each[0][0] for each in results[1]]


def test_every_export_of_a_fine_tuned_run_translates_alike_and_names_its_parent(finetuned, tmp_path):
    sources, expected = read_file_lines(finetuned / "data/raw/test.en"), read_file_lines(finetuned / "test.hyp")
    for name in ("fairseq", "ctranslate2"):
        directory = export_model(finetuned, tmp_path / name, ctranslate2=name == "ctranslate2")
        assert Translator(directory).translate(sources) == expected
    directory, corpus = export_model(finetuned, tmp_path / "transformers", transformers=True), PreparedCorpus(finetuned)
    processor, engine = TextProcessor(corpus), FairseqEngine([finetuned / "model.pt"], corpus, "cpu")
    options = {"beam": 1, "max_len_a": 0, "max_len_b": 20}
    results = engine([processor.encode(line).split() for line in sources], options)
    actual = translate_with_transformers(directory, sources, max_length=21)
    assert actual == [processor.to_text(hypotheses[0][0]) for hypotheses in results]
    for path in tmp_path.glob("*/README.md"):
        assert "began from `small-nllb`. That model's license is `cc-by-nc-4.0`." in path.read_text()
    assert transformers.AutoConfig.from_pretrained(directory).model_type == "m2m_100"


def test_a_fine_tuned_run_is_a_parent_for_its_own_direction(finetuned, columns, tmp_path):
    prefix = write_aligned_files(tmp_path, "text", "\n".join(columns[0]), "\n".join(columns[1]).translate(CHEROKEE))
    flags = ["--train", f"{prefix}.en", f"{prefix}.de", "--skip-checks --from", finetuned]
    with pytest.raises(UserError, match="language tags of en-xx only"):
        run_prepare(tmp_path, *flags)
    assert run_prepare(tmp_path, *flags, "-t xx", out="data")["vocabulary"]["added"] > 10
    write_initial_weights(finetuned, RunDirectory(tmp_path), PreparedCorpus(tmp_path))
    old, new = (load_checkpoint(path)["model"][EMBEDDINGS] for path in (finetuned / "model.pt", tmp_path / "start.pt"))
    assert len(new) > len(old) and torch.equal(new[: len(old)], old)
    assert ParentModel(finetuned).history.contains_pair((columns[0][0], columns[1][0]))


def test_compare_reads_a_fine_tuned_run(finetuned):
    (output,) = read_run(finetuned)
    assert output.task.model == "pretrained" and output.hypotheses == read_file_lines(finetuned / "test.hyp")


def test_the_preset_accumulates_batches_that_fit_the_memory(finetuned, monkeypatch):
    corpus, arguments = (
        PreparedCorpus(finetuned),
        ["--", "-s", "en", "-t", "xx", "--train", "text", f"--out={finetuned}"],
    )
    update_sizes = []
    for memory_bytes in (2**30, 2**23):
        monkeypatch.setattr(
            "fairseq_tgtda.pipeline.pretrained.measure_training_memory", lambda use_gpu, size=memory_bytes: size
        )
        flags = build_training_flags(select_pretrained_preset(parse_run_config(arguments), corpus), corpus)
        update_sizes.append((int(flags["--max-tokens"]), int(flags["--update-freq"])))
    (full_tokens, full_count), (small_tokens, small_count) = update_sizes
    assert (full_tokens, full_count) == (2048, 1) and small_count > 2 and 2000 < small_tokens * small_count <= 2048
    with pytest.raises(UserError, match="language tag inside a sentence"):
        select_pretrained_preset(parse_run_config([*arguments, "--join-prob=0.5"]), corpus)
