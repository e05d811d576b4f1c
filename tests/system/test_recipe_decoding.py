"""A recipe's scored translations are those of `tgtda translate`."""

import re
import shutil

from support.commands import SMALL_RUN, read_file_lines, run_tgtda

from fairseq_tgtda import Translator
from fairseq_tgtda.inference.export import export_model


def test_a_recipe_scores_with_what_it_chose_and_exports_keep_it(text, tmp_path):
    for name in ("en", "xx"):  # the dev and test sets end in a name that training lacks
        shutil.copy(text / f"train.{name}", tmp_path)
        named = [line.replace(".", " saharan.") for line in read_file_lines(text / f"valid.{name}")]
        (tmp_path / f"dev.{name}").write_text("\n".join([*named, ""]))
    flags = ["-s en -t xx --train", tmp_path / "train", "--valid", tmp_path / "dev", "--test", tmp_path / "dev"]
    output = run_tgtda("recipe corpus", *flags, SMALL_RUN, "--out", tmp_path / "run").stdout
    assert re.search("en-xx decodes with .*keeping unknown words", output)
    scored = read_file_lines(tmp_path / "run/test.hyp")
    assert all("saharan" in line for line in scored)
    for directory in (tmp_path / "run", export_model(tmp_path / "run")):
        assert Translator(directory).translate(read_file_lines(tmp_path / "dev.en")) == scored
    assert Translator(tmp_path / "run", keep="none").translate(read_file_lines(tmp_path / "dev.en")) != scored


def test_translations_that_reach_the_length_limit_are_the_recipes_in_any_batch(text, tmp_path):
    flags = ["-s en -t xx --train", text / "train", SMALL_RUN, "--generate-flags '--beam 2 --no-repeat-ngram-size 2'"]
    run_tgtda("recipe corpus", *flags, "--out", tmp_path)
    sources, translator = read_file_lines(tmp_path / "data/raw/test.en"), Translator(tmp_path)
    for buffer in (1, 5, 2000):
        assert list(translator.stream(sources, buffer=buffer)) == read_file_lines(tmp_path / "test.hyp")
