"""Times the steps around training, each as a whole process: preparing, binarizing, scoring and translating."""

import random
import re
import shutil
from argparse import Namespace
from itertools import cycle, islice, product
from pathlib import Path
from statistics import median

from common import build_parser, describe_machine, print_table, run_timed

from fairseq_tgtda.evaluation.score import Scorer
from fairseq_tgtda.inference.engines import EXTRA_SUBWORDS
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.lines import read_lines
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.text.tokenizer import Tokenizer
from fairseq_tgtda.utils.files import write_lines
from fairseq_tgtda.utils.hardware import count_cores


def write_corpus(sample: str, prefix: Path, pairs: int) -> None:
    """Write raw text from `sample`, with one word in twenty misspelt so that the vocabulary keeps growing."""
    rng = random.Random(1)
    for language in ("en", "de"):
        lines = [Tokenizer(language).detokenize(line).split() for line in read_lines(Path(f"{sample}.{language}"))]
        misspelt_lines = (
            " ".join(rng.choice("bdgklmnprst") + word if rng.random() < 0.05 else word for word in words)
            for words in islice(cycle(lines), pairs)
        )
        write_lines(Path(f"{prefix}.{language}"), misspelt_lines)


def time_preparation(args: Namespace) -> None:
    rows = [["pairs", "prepare", "peak GB", "binarize", "second call of both", "score, 2,000 lines at most"]]
    rows[0] += ["prepare --from", "prepare --both-directions"]
    for pairs in args.pairs:
        prefix, run_directory = args.work / f"text{pairs}", args.work / f"prepared{pairs}"
        write_corpus(args.wmt, prefix, pairs)
        shutil.rmtree(run_directory, ignore_errors=True)
        flags = ["-s", "en", "-t", "de", "--train", prefix]
        prepare = run_timed("tgtda", "prepare", *flags, "--out", run_directory / "data")
        (run_directory / "lock").touch()
        binarize, second_call = (
            run_timed("tgtda", "recipe", "corpus", *flags, "--out", run_directory, "--prepare-only") for _ in range(2)
        )
        write_lines(run_directory / "lines", islice(read_lines(Path(f"{prefix}.de")), 2000))
        score = run_timed("tgtda", "score", run_directory / "lines", "--ref", run_directory / "lines", "-t", "de")
        child = run_timed("tgtda", "prepare", *flags, "--from", run_directory, "--out", run_directory / "child")
        both = run_timed("tgtda", "prepare", *flags, "--both-directions", "--out", run_directory / "both")
        times = [f"{run.seconds:.1f} s" for run in (prepare, binarize, second_call, score, child, both)]
        rows.append([f"{pairs:,}", times[0], f"{prepare.peak_gb:.2f}", *times[1:]])
    print_table(rows)


def time_translation(args: Namespace) -> None:
    processor, work = TextProcessor(PreparedCorpus(args.run)), args.work / "translate"
    source, target = processor.languages
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(processor.corpus.directory, work / "data")
    test, references = (list(read_lines(path)) for path in processor.corpus.get_raw_paths("test")[:2])
    write_lines(work / "input", islice(cycle(test), args.lines))
    write_lines(work / "one", test[:1])
    write_lines(work / "data" / f"many.{source}", map(processor.encode, read_lines(work / "input")))
    binarize = [
        "--only-source",
        "--srcdict",
        processor.corpus.get_dictionary_path(0),
        "--testpref",
        work / "data" / "many",
    ]
    run_timed(
        "fairseq-preprocess",
        "-s",
        source,
        "-t",
        target,
        *binarize,
        "--destdir",
        work / "bin",
        "--workers",
        count_cores(),
    )
    shutil.copy(processor.corpus.get_dictionary_path(1), work / "bin")
    models = {"run directory": args.run, "CTranslate2, float32": work / "fp32", "CTranslate2, int8": work / "int8"}
    run_timed("tgtda", "export", args.run, "--out", work / "plain")
    run_timed("tgtda", "export", args.run, "--format", "ctranslate2", "--out", work / "fp32")
    run_timed("tgtda", "export", args.run, "--int8", "--out", work / "int8")

    def time_generate(*flags: object) -> float:
        model = ["--path", work / "plain" / "model.pt", "--results-path", work]
        return run_timed("fairseq-generate", work / "bin", "-s", source, "-t", target, *model, *flags).seconds

    def time_translate(name: str, text: Path, *flags: object) -> float:
        return run_timed("tgtda", "translate", models[name], "-i", text, "-o", work / "output", *flags).seconds

    def read_output() -> list[str]:
        return list(read_lines(work / "output"))[: len(test)]

    def format_bleu(lines: list[str]) -> str:
        scorer = Scorer(target, multi_bleu=processor.corpus.settings["tokenizer"] == "none")
        return f"{scorer(lines, [references[: len(lines)]])['bleu']:.2f}"

    def read_generated() -> list[str]:
        printed = re.findall(r"^H-(\d+)\t.*?\t(.*)", (work / "generate-test.txt").read_text(encoding="utf-8"), re.M)
        in_order = sorted((int(index), subwords) for index, subwords in printed)
        return [processor.decode(subwords) for _, subwords in in_order[: len(test)]]

    limits = ["--max-len-a", processor.corpus.length_ratio, "--max-len-b", EXTRA_SUBWORDS]
    times: dict[str, list[float]] = {name: [] for name in ("fairseq-generate", *models)}
    scores = {}
    for _ in range(args.rounds):
        times["fairseq-generate"].append(time_generate("--beam", 5, *limits))
        scores["fairseq-generate"] = format_bleu(read_generated())
        for name in models:
            times[name].append(time_translate(name, work / "input", "--beam", 5))
            scores[name] = format_bleu(read_output())
    time_generate("--beam", 1, *limits)
    greedy, stock_seconds = read_generated(), median(times["fairseq-generate"])
    rows = [["decoder", f"{args.lines:,} lines", "× fairseq-generate", "one line", "BLEU", "same greedy output"]]
    rows.append(["fairseq-generate", f"{stock_seconds:.1f} s", "1.0", "", scores["fairseq-generate"], ""])
    for name in models:
        one_line_seconds, seconds = time_translate(name, work / "one", "--beam", 5), median(times[name])
        time_translate(name, processor.corpus.get_raw_paths("test")[0], "--beam", 1)
        agreement = sum(map(str.__eq__, greedy, read_output(), strict=True)) / len(greedy)
        rows.append(
            [
                name,
                f"{seconds:.1f} s",
                f"{stock_seconds / seconds:.1f}",
                f"{one_line_seconds:.1f} s",
                scores[name],
                f"{agreement:.1%}",
            ]
        )
    print_table(rows)


def time_searches(args: Namespace) -> None:
    """Time each search on the run's test set and on one line, with the exports that `time_translation` made."""
    work = args.work / "translate"
    model_counts = {"--beam 5": 1, "--beam 5 --nbest 5": 1, "--mbr 64": 1, "--beam 5, an ensemble of two": 2}
    rows = [["search", "engine", "the test set", "one line"]]
    for (name, count), engine in product(model_counts.items(), ("plain", "fp32")):
        if count == 1 or engine == "plain":
            command = ["tgtda", "translate", *[work / engine] * count, *name.partition(",")[0].split()]
            texts = PreparedCorpus(args.run).get_raw_paths("test")[0], work / "one"
            times = (run_timed(*command, "-i", text, "-o", work / "output").seconds for text in texts)
            rows.append([name, "fairseq" if engine == "plain" else "CTranslate2", *(f"{t:.1f} s" for t in times)])
    print_table(rows)


def main() -> None:
    arguments = build_parser(__doc__)
    arguments.add_argument("--pairs", type=int, nargs="+", default=[1000, 30_000, 1_000_000])
    arguments.add_argument("--run", type=Path, help="a finished run, to time translation with")
    arguments.add_argument("--lines", type=int, default=10_000)
    args = arguments.parse_args()
    print(describe_machine())
    if args.wmt:
        time_preparation(args)
    if args.run:
        time_translation(args)
        time_searches(args)


if __name__ == "__main__":
    main()
