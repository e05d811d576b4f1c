"""Measures a run or an export on the text that people paste into a translator, derived from its plain dev lines."""

import logging
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator
from itertools import batched, cycle
from pathlib import Path

import regex
from common import print_table

from fairseq_tgtda import Translator
from fairseq_tgtda.evaluation.score import Scorer
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.lines import read_lines
from fairseq_tgtda.text.processor import TextProcessor

Translate = Callable[[list[str]], list[str]]
SPAN_LINE_COUNT = 100
USER_PATTERN = r"Acme (?:Rocket|Anvil) Kit"
# Numbers are inserted before a word. Their separators, and the side of their unit, may follow the target language.
NUMBERS = {
    "a short number": ["7", "14", "92", "900", "3"],
    "a long number": ["48207", "3141592653", "1,250,731", "555-0142"],
    "a signed or decimal number": ["-273", "1.5", "-0.25", "+18", "3-1"],
    "an amount or percentage": ["$40", "€9.99", "15%", "2.5%"],
}
# These replace a word.
LITERALS = {
    "a printf code": ["%s", "%d", "%1$s", "%(count)d", "%5.2f"],
    "a brace placeholder": ["{0}", "{name}", "{}", "{{ owner }}"],
    "a shell or template variable": ["$HOME", "${title}", "%{user_name}", "%PATH%"],
    "a command-line option": ["--dry-run", "-v", "--level=3", "-rf"],
    "a path": ["/etc/fstab", "~/notes.txt", r"C:\Users\kim", "src/main.py"],
    "inline code": ["`make test`", "<code>x = 1</code>", "`ls -l`"],
    "an entity or single tag": ["&amp;", "&#169;", "<br/>", '<img src="a.png">'],
    "a link": ["https://example.org/a_b?id=7", "www.example.com/Docs", "http://example.net/#top"],
    "a bare domain name": ["example.de", "example.org", "shop.example.co.uk"],
    "an e-mail address": ["info@example.org", "A.Okoro+mt@mail.example.com", "o'hara@example.org"],
    "a telephone number": ["(040) 9876 5432", "+1 202 555 0142", "01 23 45 67 89"],
    "an emoji": ["🐕", "👩🏽‍🔬", "🇳🇬", "❤️"],
    "a name with unseen letters": ["Şükrü Yıldız", "Þórður", "Đặng Thị Hường", "Ґалаґан"],
    "a match of --protect": ["Acme Rocket Kit", "Acme Anvil Kit"],
}
# These surround a word.
DELIMITERS = {
    "paired tags": [("<b>", "</b>"), ('<a href="page.html">', "</a>"), ("<i><u>", "</u></i>")],
    "Markdown emphasis or a link": [("**", "**"), ("[", "](https://example.org/b)"), ("~~", "~~")],
}
# These surround a line.
FRAMES = {
    "indentation, a bullet or a list number": [(prefix, "") for prefix in ("    ", "\t", "- ", "• ", "2) ", "(a) ")],
    "a heading mark or time code": [("## ", ""), ("[00:01:02.000 --> 00:01:04.500] ", "")],
    "enclosing quotes or tags": [("«", "»"), ("<p>", "</p>"), ("<li><b>", "</b></li>")],
}
ENDINGS = {"?": "[?？؟;]", "!": "[!！]", "...": r"(?:(?<!\.)\.\.\.|…)"}
NO_WORDS = ["2027", "---", "😀", "12:30", "* * *", "https://example.org", "3.5 %", "?", "(7)", "→"]
LOOP = regex.compile(r"(\S.{1,80}?)\1{3}|( \S+)\2{2}\b|((?: \S+){4,12})\3\b")


def split_at_word(line: str) -> tuple[str, str, str]:
    """Return the longest word but the first, with the text on both sides. Without spaces, the middle character."""
    words = list(regex.finditer(r"(?<= )\p{L}\w*", line)) or [*regex.finditer(".", line)][len(line) // 2 :]
    start, end = max(words, key=lambda word: len(word[0])).span()
    return line[:start], line[start:end], line[end:]


def join_triples(lines: list[str]) -> list[str]:
    return [" ".join(triple) for triple in batched(lines, 3, strict=False) if len(triple) == 3]


def format_count(results: Iterable[bool]) -> str:
    outcomes = list(results)
    return f"{sum(outcomes):,} of {len(outcomes):,}"


def has_number(output: str, number: str, spelling: list[str]) -> bool:
    """Return True if `output` has `number` with its unit exactly once, or else the corpus's `spelling` of it."""
    unit = "".join(regex.findall(r"[%\p{Sc}]", number))
    value = regex.escape(number.replace(unit, "")).replace(",", "[., ]?").replace(r"\.", "[.,]", 1 - ("," in number))
    count = len(regex.findall(rf"(?<![\d+\-]|\d[.,]){value}(?![.,]?\d)", output))
    is_spelled = bool(spelling) and set(spelling) <= set(regex.findall(r"\w+", output.casefold()))
    return count == 1 and unit in output or count == 0 and is_spelled


def measure_spans(translate: Translate, sources: list[str], processor: TextProcessor) -> Iterator[list[str]]:
    """Yield a table row for each kind of span, frame and ending."""
    lines = [line for line in sources if not regex.search(r"[\d\[\]«»*]", line)][:SPAN_LINE_COUNT]
    parts = list(map(split_at_word, lines))

    def measure[T](
        name: str, values: Iterable[T], build: Callable[[T, str, str, str], str], check: Callable[[T, str], object]
    ) -> list[str]:
        cases = list(zip(cycle(values), parts, strict=False))
        outputs = translate([build(value, *part) for value, part in cases])
        results = (bool(check(value, output)) for (value, _), output in zip(cases, outputs, strict=True))
        return [name, f"{format_count(results)} survive"]

    number_words = processor.conventions["number_words"]
    for name, numbers in NUMBERS.items():
        yield measure(
            name,
            numbers,
            lambda number, left, word, right: f"{left}{number} {word}{right}",
            lambda number, output: has_number(output, number, number_words.get(number, [])),
        )
    for name, literals in LITERALS.items():
        yield measure(
            name,
            literals,
            lambda literal, left, _, right: left + literal + right,
            lambda literal, output: len(regex.findall(rf"(?<!\p{{LC}}(?=-)){regex.escape(literal)}", output)) == 1,
        )
    for name, pairs in DELIMITERS.items():
        yield measure(
            name,
            pairs,
            lambda pair, left, word, right: left + word.join(pair) + right,
            lambda pair, output: len(regex.findall(r".*?\w.*?".join(map(regex.escape, pair)), output)) == 1,
        )
    for name, frames in FRAMES.items():
        yield measure(
            name,
            frames,
            lambda frame, *part: "".join(part).join(frame),
            lambda frame, output: output.startswith(frame[0]) and output.endswith(frame[1]),
        )
    yield measure(
        "a final ?, ! or ellipsis",
        ENDINGS,
        lambda ending, *part: regex.sub(r"[\p{P} ]*$", "", "".join(part)) + ending,
        lambda ending, output: regex.search(ENDINGS[ending] + "$", output),
    )


def build_table(
    translate: Translate, sources: list[str], references: list[str], processor: TextProcessor
) -> list[list[str]]:
    def format_bleu(outputs: list[str], expected: list[str] = references) -> str:
        folded = [[line.casefold() for line in lines] for lines in (outputs, expected)]  # so that SS matches ß
        return f"{Scorer(processor.languages[1])(folded[0], folded[1:])['bleu']:.1f}"

    plain = translate(sources)
    rows = [["input", "result"], ["plain lines", f"{format_bleu(plain)} BLEU"]]
    indices = [index for index, line in enumerate(sources) if regex.search(r"\p{Sentence_Terminal}$", line)]
    joined, expected, separate = (join_triples([lines[i] for i in indices]) for lines in (sources, references, plain))
    if joined:
        scores = format_bleu(translate(joined), expected), format_bleu(separate, expected)
        rows.append(["three sentences on a line", "{} BLEU; {} on lines of their own".format(*scores)])
    capitals = translate([line.upper() for line in sources])
    rows.append(["ALL CAPS", f"{format_bleu(capitals)} BLEU; {format_count(map(str.isupper, capitals))} in capitals"])
    titles = translate([" ".join(word[0].upper() + word[1:] for word in line.split()) for line in sources])
    rows.append(["Title Case", f"{format_bleu(titles)} BLEU"])
    rows += measure_spans(translate, sources, processor)

    unchanged = format_count(map(str.__eq__, translate(NO_WORDS), NO_WORDS, strict=True))
    rows.append(["nothing to translate", f"{unchanged} unchanged"])
    parts = list(map(split_at_word, sources[:SPAN_LINE_COUNT]))
    straight, curly = (
        translate([left + word.join(quotes) + right for left, word, right in parts]) for quotes in ('""', "“”")
    )
    rows.append(
        ["curly quotes", f"{format_count(map(str.__eq__, straight, curly, strict=True))} as with straight ones"]
    )
    # Words in the wrong order are the most common cause of loops in a small model.
    scrambled = [" ".join(sorted(set(line.split()))) for line in sources]
    pairs = zip(sources + scrambled, plain + translate(scrambled), strict=True)
    loops = (bool(LOOP.search(f" {output}") and not LOOP.search(f" {line}")) for line, output in pairs)
    return [*rows, ["plain lines, and their words sorted", f"{format_count(loops)} loop"]]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run directory or an exported model")
    parser.add_argument("--dev", nargs=2, type=Path, metavar=("SOURCE", "REFERENCE"), help="default: the run's own")
    parser.add_argument("--lines", type=int, metavar="N", help="use only the first N lines")
    args = parser.parse_args()
    processor = TextProcessor(PreparedCorpus(args.run))
    paths = args.dev or [
        min(processor.corpus.directory.glob(f"raw/valid.{name}*"), default=None) for name in processor.languages
    ]
    if None in paths:
        parser.error("an export holds no dev set: give --dev")
    pairs = [pair for pair in zip(*map(read_lines, paths), strict=True) if all(pair)][: args.lines]
    logging.disable(logging.WARNING)
    sources, references = map(list, zip(*pairs, strict=True))
    print_table(build_table(Translator(args.run, protect=USER_PATTERN).translate, sources, references, processor))


if __name__ == "__main__":
    main()
