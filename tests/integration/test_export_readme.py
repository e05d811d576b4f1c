"""What an export's README says."""

import shutil

from support.commands import read_json

from fairseq_tgtda.inference.card import format_readme
from fairseq_tgtda.inference.export import export_model
from fairseq_tgtda.utils.files import write_json


def test_an_exports_readme_names_its_languages_data_and_scores(demo, exports, tmp_path):
    page = (exports / "int8/README.md").read_text()
    for fact in (
        "`en` to `xx`",
        "4,000 sentence pairs",
        "`train.en`",
        f"{read_json(demo / 'scores.json')['bleu']:.2f}",
    ):
        assert fact in page
    assert str(demo.parent) not in page

    copy = shutil.copytree(exports / "plain", tmp_path / "copy")
    settings = copy / "settings.json"
    settings.write_text(settings.read_text().replace("train.en", "a`<script>\\n# b"))
    assert "- Parallel text: `a <script> # b`, `train.xx`" in format_readme(copy, ctranslate2=False, int8=False)


def test_the_readme_gives_contamination_and_says_when_the_run_was_unfinished(demo, tmp_path):
    copy = shutil.copytree(demo, tmp_path / "run")
    scores = read_json(copy / "scores.json")
    scores["sets"]["valid"] |= {"lines_in_training": 170, "training_text_known": False}
    write_json(copy / "scores.json", scores)
    page = "\n".join(format_readme(copy, ctranslate2=False, int8=False))
    assert "| at least 170 of 200 |" in page and "make the scores too high" in page and "unfinished" not in page

    for name in ("scores.json", "model.pt"):
        (copy / name).unlink()
    first_export = export_model(copy, tmp_path / "first")
    for directory in (first_export, export_model(first_export, tmp_path / "second")):
        page = (directory / "README.md").read_text()
        assert "from an unfinished run" in page and "BLEU" not in page
