"""An export's README: what the model is, and how to run it."""

import json
import shlex
from pathlib import Path
from typing import Any

from ..evaluation.contamination import NOT_COUNTED, explain_contamination, read_contamination
from ..evaluation.score import METRICS
from ..storage.run_directory import RunDirectory, is_valid_checkpoint
from ..text.corpus import PreparedCorpus
from .requirements import list_requirements

PROGRAM = "tgtda.pyz"
_ROLE_TITLES = {"train": "Parallel text", "word_list": "Word lists", "synthetic": "Synthetic text"}
_UNFINISHED_NOTICE = (
    "**This model was exported from an unfinished run.** Its weights are the latest that the run had saved, and they "
    "have not been scored."
)
_NO_LICENSE_NOTICE = " That model's card names no license."
_TRANSFORMERS_USAGE = """## Running it

You need only transformers and torch. In this directory, run:

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer, model = AutoTokenizer.from_pretrained("."), AutoModelForSeq2SeqLM.from_pretrained(".")
batch = tokenizer(["One sentence.", "Another sentence."], padding=True, return_tensors="pt")
print(tokenizer.batch_decode(model.generate(**batch), skip_special_tokens=True))
```

Give it one sentence at a time. Unlike `tgtda translate`, this route does not split sentences, protect links, numbers
and markup, normalize case and punctuation, or remove loops, and it has no MBR decoding. Any scores below are those of
`tgtda translate`."""


def _format_code_span(value: object) -> str:
    """Return `value`, a string from a run directory, as text that no Markdown viewer or terminal interprets."""
    return "`" + "".join(char if char.isprintable() and char not in "`|" else " " for char in str(value)) + "`"


def _format_usage(corpus: PreparedCorpus, ctranslate2: bool) -> list[str]:
    direction_flags = " -s SOURCE -t TARGET" if len(corpus.directions) > 1 else ""
    arguments = f"translate .{direction_flags} -i input.txt -o output.txt"
    if ctranslate2:
        setup = f"You need Python 3.15 or later, but neither torch nor fairseq. `{PROGRAM}` is fairseq-tgtda's code."
        requirements = list_requirements(is_pretrained=bool(corpus.pretrained))
        commands = [f"pip install {shlex.join(requirements)}", f"python {PROGRAM} {arguments}"]
    else:
        setup, commands = "Install fairseq-tgtda as its `docs/install.md` says.", [f"tgtda {arguments}"]
    if corpus.is_external and corpus.settings["tokenizer"] == "none":
        form = "tokenized" if corpus.codes[0].strip() else "tokenized and segmented"
        setup += f" The input must be {form} as the training text was."
    return ["## Running it", "", f"{setup} In this directory, run:", "", "```sh", *commands, "```"]


def _format_metadata(corpus: PreparedCorpus) -> list[str]:
    """Return the YAML header of a model card on the Hugging Face Hub. A JSON string is a YAML string."""
    metadata = {
        "library_name": "transformers",
        "pipeline_tag": "translation",
        "license": corpus.pretrained.get("license"),
    }
    if corpus.pretrained.get("revision"):
        metadata["base_model"] = corpus.pretrained["name"]
    return ["---", *(f"{key}: {json.dumps(str(value))}" for key, value in metadata.items() if value), "---"]


def _format_training_data(corpus: PreparedCorpus) -> list[str]:
    if corpus.is_external:
        return ["## Training data", "", "The model was trained by a fairseq-train command on its author's own data."]
    inputs = corpus.manifest["inputs"]
    summary = f"The model was trained on {int(corpus.manifest['report']['pairs']):,} sentence pairs."
    if corpus.pretrained:
        name, revision, license_name = (corpus.pretrained[key] for key in ("name", "revision", "license"))
        summary += f" It began from {_format_code_span(name)}"
        summary += f", revision {_format_code_span(revision)}." if revision else "."
        summary += (
            f" That model's license is {_format_code_span(license_name)}." if license_name else _NO_LICENSE_NOTICE
        )
    elif inputs.get("from"):
        summary += " It began from an earlier model, whose own text is not counted here."
    items = [
        f"- {title}: {', '.join(_format_code_span(file['name']) for file in inputs[role])}"
        for role, title in _ROLE_TITLES.items()
        if inputs.get(role)
    ]
    return ["## Training data", "", summary, "", *items]


def _format_scores(corpus: PreparedCorpus, scores_path: Path, int8: bool) -> list[str]:
    sets: dict[str, Any] = json.loads(scores_path.read_text(encoding="utf-8"))["sets"]
    counts = {name: read_contamination([scores]) for name, scores in sets.items()}
    header = ["set", "from", "lines", "lines in training", *METRICS.values(), "BLEU's signature"]
    rows = [header, ["---"] * len(header)]
    for name, scores in sets.items():
        report = corpus.manifest["report"]["sets"][name]
        row = [_format_code_span(name), _format_code_span(report["from"]), f"{report['lines']:,}"]
        row += [str(counts[name] or NOT_COUNTED), *(f"{scores[key]:.2f}" if key in scores else "" for key in METRICS)]
        rows.append([*row, _format_code_span(scores["signature"])])
    notes = [
        "Scores are sacrebleu's, out of 100. Settings were chosen on the `valid` sets, so go by the `test` sets.",
        "They were computed before the weights were quantized to 8 bits." if int8 else "",
        explain_contamination(list(counts.values())),
    ]
    return ["## Scores", "", " ".join(filter(None, notes)), "", *(f"| {' | '.join(row)} |" for row in rows)]


def format_readme(
    run_directory: Path, *, ctranslate2: bool = False, int8: bool = False, transformers: bool = False
) -> list[str]:
    """Return the lines of the README of an export of `run_directory`, which is a run or an earlier export."""
    corpus, run = PreparedCorpus(run_directory), RunDirectory(run_directory)
    directions = ", ".join(" to ".join(map(_format_code_span, direction)) for direction in corpus.directions)
    sections = [["# A translation model"], [f"It translates {directions}, and was made with fairseq-tgtda."]]
    if run.manifest.exists():
        is_unfinished = not (run.scores.exists() and is_valid_checkpoint(run.model))
    else:
        earlier_readme = run_directory / "README.md"
        is_unfinished = earlier_readme.exists() and _UNFINISHED_NOTICE.encode() in earlier_readme.read_bytes()
    if is_unfinished:
        sections.append([_UNFINISHED_NOTICE])
    usage = _TRANSFORMERS_USAGE.split("\n") if transformers else _format_usage(corpus, ctranslate2)
    sections += [usage, _format_training_data(corpus)]
    if transformers:
        sections.insert(0, _format_metadata(corpus))
    if run.scores.exists() and not is_unfinished:
        sections.append(_format_scores(corpus, run.scores, int8))
    else:
        sections.append(["## Scores", "", "The directory that this was exported from had no scores for these weights."])
    return "\n\n".join(map("\n".join, sections)).split("\n")
