"""Finds the protected spans of a line: the substrings that its translation must contain exactly once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import regex

from ..errors import UserError
from .numbers import NUMBER_PATTERN
from .words import UNSPACED

KEEP_MODES = ("none", "names", "unknown")
MATCH_TIMEOUT_SECONDS = 5


class SpanKind(Enum):
    NUMBER = auto()  # separators and digits may follow the target language
    LITERAL = auto()  # copied byte for byte
    POSITIONAL = auto()  # a literal such as %s or {}, whose argument depends on its order among the others
    EMOJI = auto()
    WORD = auto()  # a word that the training text lacks, under --keep
    TERM = auto()  # of the glossary: its replacement is the target term
    MARKUP = auto()  # a tag or delimiter: never shown to the model, and restored in source order


@dataclass(frozen=True)
class Span:
    text: str
    kind: SpanKind
    start: int = -1  # offset in the line; -1 for a span that is found after normalization
    partner_start: int | None = None  # for paired markup, the offset of the other delimiter
    replacement: str | None = None  # written to the translation instead of `text`

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def output_text(self) -> str:
        return self.text if self.replacement is None else self.replacement

    @property
    def is_opening(self) -> bool:
        return self.partner_start is not None and self.partner_start > self.start

    @property
    def is_closing(self) -> bool:
        return self.partner_start is not None and self.partner_start < self.start


# Each alternative is bounded in length or starts only where a run of its characters starts, so the search is linear.
_NAME = r"[\p{LC}\p{M}\d_]"
_URL_CHAR = rf"[^\s<>\"“”«»(){UNSPACED}]"
_URL_TAIL = rf"(?:(?:{_URL_CHAR}|\({_URL_CHAR}*+\))*(?<![.,;:!?'’…\]*`]))?"
_FILE_NAME = rf"[{_NAME}.\-+~*@%$]*[{_NAME}*]"
_TOKEN_START = rf"(?<![{_NAME}.+\-/\\])"
_ENTITY = r"&(?:[a-zA-Z][a-zA-Z\d]{1,30}|#\d{1,7}|#[xX][\da-fA-F]{1,6});"
_PRINTF_CONVERSION = r"[\-+#0']{0,4}(?:\d{1,4}|\*)?(?:\.(?:\d{1,4}|\*))?(?:hh|ll|[hlLzjtq])?[a-zA-Z@]"
_PATTERNS = {
    "code": (
        r"(?<![\w`])(?P<backticks>`{1,3}+).{1,1000}?(?<!`)(?P=backticks)(?![`\p{LC}\d])",
        r"<(?P<element>code|kbd|samp|var|tt|pre|script|style)\b[^<>]{0,500}>.{0,1000}?</(?P=element)>",
    ),
    "tag": (
        r"</?(?P<tag_name>[a-zA-Z][\w:.\-]{0,50}+|\d{1,2}+)"
        r"(?:[\s=](?:\"[^\"]{0,2000}+\"|'[^']{0,2000}+'|[^<>]){0,500}+)?/?>",
    ),
    "link_start": (r"!?\[(?=[^\[\]]{0,500}+\][(\[])",),
    "link_end": (r"\](?:\((?:[^()]|\([^()]{0,200}+\)){0,2000}+\)|\[[^\[\]]{0,100}+\])",),
    "separator": (
        r"<!--.{0,1000}?-->|<[!?][a-zA-Z][^<>]{0,500}+>|\{\\[^{}]{1,100}+\}|\{%[^{}]{1,200}+\}",
        r"&nbsp;|(?<!\\)\\[nrt]",
    ),
    "positional": (
        rf"%(?![A-Z_]{{2,50}}%|[\dA-F]{{2}}%){_PRINTF_CONVERSION}",
        r"\{(?:[:!][^{}]{0,30})?\}",
    ),
    "literal": (
        # Format placeholders and variables.
        rf"%(?:\d{{1,2}}\$|\(\w{{1,50}}\)|<\w{{1,50}}>){_PRINTF_CONVERSION}|%[A-Z_]{{2,50}}%|%%|%\d++(?:[.,]\d++)?",
        r"[$#%]?\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,200}+\}){0,200}+\}){1,300}+\}|<%.{1,200}?%>",
        r"(?<!\w)\$(?:[a-zA-Z_][a-zA-Z\d_]*+(?:/[\w.\-/]*\w)?|\([^()]{1,200}+\)|[@?*#])",
        # Entities, with the word that contains them.
        rf"(?:(?<!\p{{LC}})\p{{LC}}++)?(?:(?!&nbsp;){_ENTITY}\p{{LC}}*+)++",
        # Addresses.
        rf"(?<![{_NAME}.+\-%])(?<!{_NAME}['’]){_NAME}[{_NAME}.+\-%'’]*+@[{_NAME}\-]++(?:\.[{_NAME}\-]++)++",
        rf"{_TOKEN_START}(?i:[a-z][a-z\d+]*+://|www\.|mailto:|(?:[a-z\d\-]++\.){{1,8}}[a-z]{{2,12}}(?::\d++)?/){_URL_TAIL}",
        rf"{_TOKEN_START}(?i:(?:[a-z\d\-]++\.){{1,8}}(?:com|org|net|edu|gov|io|info|app|dev|shop))(?::\d++)?(?![\w\-]|\.\w)",
        rf"{_TOKEN_START}[@#]\p{{LC}}{_NAME}++",
        # Telephone numbers: an international prefix, an area code, or groups that are not thousands.
        rf"{_TOKEN_START}(?:\+|\((?=\+?\d{{1,5}}\))\+?|(?=0\d{{1,4}}[ /]\d))\d(?:\)?[ \-./]?\(?\d){{6,20}}+(?!\w)",
        rf"{_TOKEN_START}(?<!\d )(?!\d{{1,3}}(?: \d{{3}})++(?!\d))\d{{2,4}}+(?: \d{{2,4}}+){{2,5}}+(?!\w|[.,]\d)",
        # Command-line options. A dash that is closed later in the sentence introduces a parenthetical instead,
        # and one after a German conjunction abbreviates a compound.
        rf"{_TOKEN_START}(?:--[a-zA-Z][a-zA-Z\d_\-]*+(?<!-)|-[a-zA-Z](?![\w'’+])"
        r"|(?<=\S\s)(?<![.?!]\s|\sund\s|\soder\s)-[a-zA-Z][a-zA-Z\d]*+(?![\w'’+])(?![^\-]{0,100}+(?<=\w)-(?![^\s.,;:!?])))"
        rf"(?:=(?:\"[^\"]{{0,200}}+\"|{_URL_TAIL}))?",
        # Paths.
        rf"{_TOKEN_START}(?:~|\.\.?)?(?:/{_FILE_NAME})++/?",
        rf"{_TOKEN_START}(?:[a-zA-Z]:|\\|\.\.?)(?:\\(?:{_FILE_NAME}(?: [\w()]++){{1,3}}(?=\\)|{_FILE_NAME}))++\\?",
        rf"{_TOKEN_START}(?:[{_NAME}.\-]++[/\\]){{1,20}}+[{_NAME}\-]*+(?:\.[a-z][a-z\d]{{0,9}}+)++",
        r"(?<![^\s(\"'])\*?\.[a-z][a-z\d_\-]++(?:\.[a-z\d]++)*+(?:/[\w.\-/]*\w)?",
        # Identifiers.
        rf"{_TOKEN_START}(?:C\+\+|[CF]#|\.NET)(?!\w)",
        rf"{_TOKEN_START}[a-zA-Z][a-zA-Z\d]*+(?:(?:_{{1,2}}+[a-zA-Z\d]++)++(?:\.[a-z]++)*+(?:\(\))?|(?:\.\w++)*+\(\))",
    ),
    # A domain, file name or relative path, unless all its parts are ordinary words, as in "he/she/it" or "runs.the".
    "ambiguous": (
        rf"{_TOKEN_START}(?=[\d\-]*+\p{{LC}})[{_NAME}\-]{{2,}}+(?:\.[{_NAME}\-]++(?=\.\w))*+"
        r"\.(?P<extension>[a-z][a-z\d]{1,11}+)(?::\d++)?(?![\p{LC}\p{M}])",
        rf"{_TOKEN_START}[a-z][a-z\d_\-]*+(?:/[a-zA-Z\d_\-]++){{2,}}+/?(?!\p{{LC}})",
    ),
    "emoji": (
        r"(?:(?:\p{Extended_Pictographic}|\p{Emoji_Presentation}|[\d#*]\ufe0f?\u20e3)"
        r"[\p{M}\u200d\U000e0020-\U000e007f]*+)++",
    ),
    "emphasis": (r"\*++|_++|~~",),
    "number": (NUMBER_PATTERN,),
    "alphanumeric": (r"(?<![\p{LC}\d])\p{LC}++\d[\p{LC}\d]*+(?:(?<=\d)[.,:/\-]\d[\p{LC}\d]*+)*+",),
}
_SPAN = regex.compile("(?V1)" + "|".join(f"(?P<{name}>{'|'.join(parts)})" for name, parts in _PATTERNS.items()))
# Every span contains a match of this, which most sentences lack.
_SPAN_CUE = regex.compile(r"[^\p{L}\p{M} ,.'?!\-\"]|\.[^ ]|(?<!\w)-|\p{Extended_Pictographic}")
_KINDS = {
    **dict.fromkeys(("tag", "link_start", "link_end", "separator", "emphasis"), SpanKind.MARKUP),
    **dict.fromkeys(("code", "literal", "ambiguous", "alphanumeric"), SpanKind.LITERAL),
    **{"positional": SpanKind.POSITIONAL, "emoji": SpanKind.EMOJI, "number": SpanKind.NUMBER},
}
_VOID_ELEMENTS = frozenset(("br", "hr", "wbr", "img", "input", "meta", "link"))
_MOSES_ESCAPE = regex.compile(r"\p{L}*&(?:apos|quot|amp|lt|gt|#91|#93|#124);\p{L}*")
_CAN_OPEN, _CAN_CLOSE = regex.compile(r"(?<![\p{LC}\d])[*_~]++\S"), regex.compile(r"(?<=\S)[*_~]++(?![\p{LC}\d])")
_WORD = regex.compile(r"\w+")
_ASSIGNMENT = regex.compile(r"(?r)(?<![\w.\-])[a-zA-Z_][\w.\-]{0,50}=")
_FILE_STEM, _FILE_EXTENSION = regex.compile(r"(?r)[\w.\-]{0,50}"), regex.compile(r"[\w\-]{0,50}+\.[a-z][a-z\d]{0,4}+\b")
ENCLOSING_PAIRS = ("''", '""', "‘’", "“”", "„“", "«»", "`'", "<>", "[]")
COPIED_KINDS = (SpanKind.LITERAL, SpanKind.POSITIONAL)


def capitalize_term(term: str) -> str:
    """Return `term` for the start of a sentence. A first word with a capital, such as iPhone, is unchanged."""
    return term[:1].title() + term[1:] if term.partition(" ")[0].islower() else term


def compile_user_patterns(patterns: Iterable[str]) -> list[regex.Pattern[str]]:
    """Return the compiled values of --protect."""
    compiled = []
    for pattern in patterns:
        try:
            compiled.append(regex.compile(pattern))
        except regex.error as error:
            raise UserError(f"protect {pattern!r}: not a valid regular expression: {error}") from None
    return compiled


def find_user_spans(line: str, patterns: Sequence[regex.Pattern[str]]) -> Iterator[Span]:
    """Yield a literal span for each match of `patterns` that is not blank."""
    for pattern in patterns:
        try:
            matches = list(pattern.finditer(line, timeout=MATCH_TIMEOUT_SECONDS))
        except TimeoutError:
            raise UserError(
                f"protect {pattern.pattern!r}: matching one line exceeded the timeout of {MATCH_TIMEOUT_SECONDS} s"
            ) from None
        for match in matches:
            if text := match[0].strip():
                yield Span(text, SpanKind.LITERAL, match.start() + match[0].index(text))


def _pair_delimiters(matches: list[regex.Match[str]]) -> dict[int, int]:
    """Return the offset of each properly nested delimiter's partner, by the delimiter's own offset."""
    partners: dict[int, int] = {}
    stack: list[tuple[str, int]] = []
    open_counts: dict[str, int] = {}
    for match in matches:
        if match["tag"] and not match[0].endswith("/>"):
            name, closes = match["tag_name"].lower(), match[0].startswith("</")
            opens = not closes
        elif match["link_start"] or match["link_end"]:
            name, opens, closes = "[", bool(match["link_start"]), bool(match["link_end"])
        elif match["emphasis"]:
            name = match[0]
            opens, closes = (bool(side.match(match.string, match.start())) for side in (_CAN_OPEN, _CAN_CLOSE))
        else:
            continue
        if closes and open_counts.get(name):
            while True:
                open_name, open_start = stack.pop()
                open_counts[open_name] -= 1
                if open_name == name:
                    break
            partners[open_start], partners[match.start()] = match.start(), open_start
        elif opens:
            stack.append((name, match.start()))
            open_counts[name] = open_counts.get(name, 0) + 1
    return partners


def _classify_match(match: regex.Match[str], is_paired: bool, is_known_word: Callable[[str], bool]) -> SpanKind | None:
    """Return the kind of a match of _SPAN, or None if it is ordinary text."""
    text = match[0]
    if (match["emphasis"] or match["link_start"]) and not is_paired:
        return None
    if match["ambiguous"] and len(match["extension"] or "") != 2 and all(map(is_known_word, _WORD.findall(text))):
        return None
    if match["number"] and any(map(str.isupper, text)):  # 3D, 4K
        return SpanKind.LITERAL
    if match["tag"] and not is_paired and text[1:-1] == match["tag_name"] and text[1:-1].lower() not in _VOID_ELEMENTS:
        is_metavariable = match.start() > 0 and match.string[match.start() - 1] in " =:"  # "usage: cat <file>"
        return SpanKind.LITERAL if is_metavariable else SpanKind.MARKUP
    return next(kind for name, kind in _KINDS.items() if match[name])


def _extend_literal(line: str, span: Span, lower: int, upper: int) -> Span:
    """Return `span` with the file name, assignment or quotes that it is part of, within the range `lower:upper`."""
    start, end = span.start, span.end
    if span.text[0] in "%{$" and (extension := _FILE_EXTENSION.match(line, end, upper)):
        stem = _FILE_STEM.match(line, lower, start)
        start, end = stem.start() if stem else start, extension.end()
    if assignment := _ASSIGNMENT.match(line, lower, start):
        start = assignment.start()
    if lower < start and end < upper and line[start - 1] + line[end] in ENCLOSING_PAIRS:
        start, end = start - 1, end + 1
    return replace(span, text=line[start:end], start=start)


def _merge_overlaps(line: str, spans: list[Span]) -> list[Span]:
    """Return `spans` in order, with overlapping ones united. A union is a literal, unless one span covers it."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end or merged[-1].kind is SpanKind.NUMBER:
            start = merged[-1].start
            merged[-1] = Span(line[start : max(span.end, merged[-1].end)], SpanKind.LITERAL, start)
    paired_starts = {span.start for span in merged if span.partner_start is not None}
    return [span if span.partner_start in paired_starts else replace(span, partner_start=None) for span in merged]


def find_spans(
    line: str, is_known_word: Callable[[str], bool], extra_spans: Iterable[Span] = (), *, is_tokenized: bool = False
) -> list[Span]:
    """Return the spans of `line`, in order and without overlaps.

    `is_known_word` tells whether the training text has a word. `extra_spans` are the caller's own, such as those of
    `find_user_spans`. With `is_tokenized`, the escapes of the Moses tokenizer are text, not entities.
    """
    matches = list(_SPAN.finditer(line)) if _SPAN_CUE.search(line) else []
    partners = _pair_delimiters(matches)
    spans = []
    for match in matches:
        kind = _classify_match(match, match.start() in partners, is_known_word)
        if kind is not None and not (is_tokenized and _MOSES_ESCAPE.fullmatch(match[0])):
            spans.append(Span(match[0], kind, match.start(), partners.get(match.start())))
    for index, span in enumerate(spans):
        if span.kind in COPIED_KINDS:
            lower = spans[index - 1].end if index else 0
            upper = spans[index + 1].start if index + 1 < len(spans) else len(line)
            spans[index] = _extend_literal(line, span, lower, upper)
    extra_spans = list(extra_spans)
    return _merge_overlaps(line, spans + extra_spans) if extra_spans else spans
