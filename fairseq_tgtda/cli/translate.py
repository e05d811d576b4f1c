"""`tgtda translate`: the command-line interface of `Translator`."""

import io
import json
import os
import stat
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import batched
from pathlib import Path

from tqdm import tqdm

from ..errors import UserError
from ..inference.decoding import MAX_BEAM
from ..inference.documents.formats import FORMATS, PLAIN_TEXT, load_format, read_document, select_format
from ..inference.output_guard import require_unreserved_output
from ..inference.report import Report, open_report
from ..inference.sentences import strip_line_terminator
from ..inference.streaming import batch_available_lines
from ..inference.translation import Translation
from ..inference.translator import DEFAULT_BUFFER_LINES, Translator, require_valid_nbest
from ..text.lines import STDIN, read_raw_lines
from ..text.spans import KEEP_MODES
from ..utils.files import write_atomically, write_lines
from . import external
from .arguments import parse_non_negative_int, parse_positive_int

_TRANSLATOR_OPTIONS = ("source", "target", "beam", "mbr", "seed", "keep", "protect", "device", "glossary", "memory")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="a run directory or an export; several are an ensemble")
    add("-i", "--input", type=Path, default=STDIN, help="default: standard input")
    add("-o", "--output", type=Path, help="default: standard output")
    add("--format", choices=FORMATS, help="of the input (default: by its suffix, or else text)")
    add("--glossary", type=Path, metavar="FILE", help="a table of source terms and the target terms to use for them")
    add("--memory", nargs="+", action="extend", metavar="FILE", help="corpora whose translations replace the model's")
    add("--report", type=Path, metavar="FILE", help="each segment's origin, confidence and flags (.jsonl or .csv)")
    add("-s", "--source", "--source-lang", metavar="LANG", help="for a model with several directions")
    add("-t", "--target", "--target-lang", metavar="LANG")
    add(
        "--beam",
        type=parse_positive_int,
        help=f"decode by beam search of this width, up to {MAX_BEAM} (default: the run's)",
    )
    add("--mbr", type=parse_positive_int, metavar="N", help="decode by minimum Bayes risk over N samples")
    add("--seed", type=parse_non_negative_int, help="of those samples")
    add("--keep", choices=KEEP_MODES, help="which unknown words to leave untranslated (default: the run's)")
    add("--protect", action="append", metavar="REGEX", help="copy each match unchanged; may be repeated")
    add(
        "--nbest",
        type=parse_positive_int,
        metavar="N",
        help=f"write JSON Lines with N scored translations, up to {MAX_BEAM}",
    )
    add("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one; for CTranslate2, cpu)")
    add(
        "--buffer",
        type=parse_positive_int,
        default=DEFAULT_BUFFER_LINES,
        help="maximum lines in a batch (default: %(default)s)",
    )
    add("--encoding", default="utf-8", help="of the input; the output is UTF-8")
    external.add_arguments(parser)


def _format_record(line_number: int, candidates: list[Translation]) -> str:
    translations = [{"text": candidate.text, "score": round(candidate.score, 4)} for candidate in candidates]
    return json.dumps({"line": line_number, "translations": translations}, ensure_ascii=False)


def _read_batches(args: Namespace) -> Iterable[Sequence[str]]:
    """Return full batches from a file, and from a pipe or terminal the lines that have arrived."""
    lines = read_raw_lines(args.input, args.encoding)
    is_file = stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode) if args.input == STDIN else args.input.is_file()
    if is_file:
        return batched(lines, args.buffer)  # noqa: B911
    if args.input == STDIN:
        # Python aborts at exit if the reading thread holds the lock of a buffered standard input.
        sys.stdin = io.TextIOWrapper(io.FileIO(sys.stdin.fileno(), closefd=False))
    elif not args.input.exists():
        raise UserError(f"cannot read {args.input}: No such file or directory")
    return batch_available_lines(lines, args.buffer)


def _require_safe_outputs(args: Namespace) -> None:
    """Raise UserError if --output or --report is a file that the command also reads or writes."""
    used = [("the input file", args.input), ("the glossary", args.glossary)]
    used += [("a memory", Path(name)) for name in args.memory or ()]
    used += [("the model", path) for path in args.runs]
    for flag, output in (("--output", args.output), ("--report", args.report)):
        if output is None:
            continue
        if output.is_dir():
            raise UserError(f"{output} is a directory: name a file")
        for description, path in used:
            if path and path != STDIN and _is_same_file(path, output):
                raise UserError(f"{flag} {output} is {description}")
        require_unreserved_output(output, args.runs, flag)
        used.append((f"also {flag}", output))


def _is_same_file(first: Path, second: Path) -> bool:
    """Return True if the paths name one regular file, which need not exist."""
    if first.exists():
        return first.is_file() and second.is_file() and first.samefile(second)
    return first.resolve() == second.resolve()


def _load_translator(args: Namespace) -> Translator:
    return Translator(args.runs, **{name: getattr(args, name) for name in _TRANSLATOR_OPTIONS})


def _translate_document(args: Namespace, format_name: str, report: Report) -> None:
    if args.nbest:
        raise UserError(f"--nbest is for plain text, and {args.input} is {format_name}")
    if format_name == "docx" and not args.output and sys.stdout.isatty():
        raise UserError("a DOCX file cannot be written to a terminal: give --output")
    load_format(format_name)  # so that a missing library is reported before the model is loaded
    content, name = read_document(args.input), "standard input" if args.input == STDIN else str(args.input)
    translator = _load_translator(args)
    content, results = translator.translate_document(content, format_name, name=name, encoding=args.encoding)
    if args.output:
        with write_atomically(args.output) as path:
            path.write_bytes(content)
    else:
        sys.stdout.buffer.write(content)
    for segment, best in results:
        report.add_translation(segment.location, segment.text, translator.add_confidence(best) if args.report else best)


def _translate_text(args: Namespace, report: Report) -> None:
    # A file is read once first, so that an invalid line stops the command before hours of decoding.
    line_count = sum(1 for _ in read_raw_lines(args.input, args.encoding)) if args.input.is_file() else None
    is_interactive = args.input == STDIN and sys.stdin.isatty() or not args.output and sys.stdout.isatty()
    batches = _read_batches(args)
    translator = _load_translator(args)

    def generate_lines() -> Iterator[str]:
        for line_number, (source, candidates) in enumerate(translator.rank_batches(batches, args.nbest or 1), 1):
            best = translator.add_confidence(candidates[0]) if args.report else candidates[0]
            report.add_translation(f"line {line_number}", strip_line_terminator(source), best)
            yield _format_record(line_number, candidates) if args.nbest else best.text

    lines = tqdm(
        generate_lines(), total=line_count, unit=" lines", delay=5, mininterval=2, smoothing=0, disable=is_interactive
    )
    if args.output:
        write_lines(args.output, lines)
    else:
        for line in lines:
            print(line, flush=True)


def run(args: Namespace) -> None:
    require_valid_nbest(args.nbest or 1)
    _require_safe_outputs(args)
    format_name = select_format(args.input, args.format)
    with ExitStack() as stack, open_report(args.report) as report:
        args.runs = [stack.enter_context(external.open_model(path, args)) for path in args.runs]
        if format_name == PLAIN_TEXT:
            _translate_text(args, report)
        else:
            _translate_document(args, format_name, report)
    print(report.format_summary(), file=sys.stderr)
