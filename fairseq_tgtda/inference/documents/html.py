"""HTML. The standard library's tokenizer locates the text, and all other characters of the page are kept."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape, unescape
from html.parser import HTMLParser

import regex

from .base import Edit, Job, Segment, apply_edits, find_line_offsets
from .inline import InlineText, Part, translate_paragraphs

_VOID_ELEMENTS = {
    *("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source"),
    *("track", "wbr"),
}
_INLINE_ELEMENTS = {
    *("a", "abbr", "acronym", "b", "bdi", "bdo", "big", "br", "cite", "code", "data", "del"),
    *("dfn", "em", "font", "i", "img", "input", "ins", "kbd", "label", "mark", "math", "nobr"),
    *("q", "s", "samp", "small", "span", "strike", "strong", "sub", "sup", "svg", "time", "tt"),
    *("u", "var", "wbr"),
}
CODE_ELEMENTS = {
    *("code", "kbd", "math", "pre", "samp", "script", "style", "svg", "textarea", "tt", "var", "xmp"),
    *("iframe", "noembed", "noframes"),
}
# An end tag is optional for these, and a start tag of the same name implies it.
_SELF_TERMINATING_ELEMENTS = frozenset(["dd", "dt", "li", "option", "p", "td", "th", "tr"])
_TEXT_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label")
_TEXT_METADATA = ("description", "og:title", "og:description", "twitter:title", "twitter:description")
# Finds an attribute's value within a start tag that the tokenizer has already accepted.
_ATTRIBUTE = regex.compile(r"""(?<=[\s"'/])([^\s=/>"']++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]++)""")
_TEMPLATE_TAG = regex.compile(r"(\{\{.{0,1000}?\}\}|\{%.{0,1000}?%\})", regex.DOTALL)


@dataclass
class _Token:
    kind: str  # start, end, text, comment or other
    start: int
    name: str = ""
    attributes: dict[str, str | None] = field(default_factory=dict)
    is_void: bool = False
    end: int = 0


class _Tokenizer(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._line_offsets = find_line_offsets(text)
        self.tokens: list[_Token] = []
        self.feed(text)
        self.close()
        for token, end in zip(self.tokens, [*(token.start for token in self.tokens[1:]), len(text)], strict=False):
            token.end = token.end or end

    def _add_token(self, kind: str, name: str = "") -> _Token:
        line, column = self.getpos()
        self.tokens.append(token := _Token(kind, self._line_offsets[line - 1] + column, name))
        return token

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        token = self._add_token("start", tag)
        token.attributes, token.is_void = dict(reversed(attrs)), tag in _VOID_ELEMENTS

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        self.tokens[-1].is_void = True

    def handle_endtag(self, tag: str) -> None:
        self._add_token("end", tag)

    def handle_data(self, data: str) -> None:
        self._add_token("text")

    def handle_comment(self, data: str) -> None:
        self._add_token("comment")

    def handle_decl(self, decl: str) -> None:
        self._add_token("other")

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]


def _is_protected(token: _Token) -> bool:
    classes = (token.attributes.get("class") or "").split()
    is_marked = (token.attributes.get("translate") or "").lower() == "no" or "notranslate" in classes
    return token.kind == "start" and (token.name in CODE_ELEMENTS or is_marked)


def _tokenize(text: str) -> Iterator[_Token]:
    """Yield the tokens of `text`, with one of the kind "protected" for each element that is not translated."""
    open_counts: Counter[str] = Counter()
    protected: _Token | None = None
    inner_counts: Counter[str] = Counter()
    for token in _Tokenizer(text).tokens:
        is_opening, is_closing = token.kind == "start" and not token.is_void, token.kind == "end"
        if protected:
            is_own_end = is_closing and token.name == protected.name and not inner_counts[token.name]
            is_parent_end = is_closing and not inner_counts[token.name] and open_counts[token.name] > 0
            is_sibling = is_opening and token.name == protected.name in _SELF_TERMINATING_ELEMENTS
            if is_own_end or not (is_parent_end or is_sibling and not inner_counts.total()):
                inner_counts[token.name] = max(inner_counts[token.name] + is_opening - is_closing, 0)
                protected.end = token.end
                if is_own_end:
                    yield protected
                    protected = None
                continue
            yield protected
            protected = None
        if not _is_protected(token):
            open_counts[token.name] = max(open_counts[token.name] + is_opening - is_closing, 0)
            yield token
        elif token.is_void:
            yield _Token("protected", token.start, token.name, end=token.end)
        else:
            protected, inner_counts = _Token("protected", token.start, token.name, end=token.end), Counter()
    if protected:
        yield protected


def _add_token(paragraph: InlineText, token: _Token, source: str) -> None:
    if token.kind == "text":
        for index, text in enumerate(_TEMPLATE_TAG.split(source)):
            if index % 2 == 0:
                paragraph.add_text(unescape(text))
            else:
                (paragraph.add_literal if text.startswith("{{") else paragraph.add_marker)(text)
    elif token.kind == "protected":
        paragraph.add_literal(source)
    elif token.kind == "end":
        paragraph.close_pair(token.name, source)
    elif token.kind == "start" and not token.is_void:
        paragraph.open_pair(token.name, source)
    else:
        paragraph.add_marker(source)


def _group_inline_tokens(text: str) -> Iterator[list[_Token]]:
    """Yield each run of text and inline elements. Two links with only white space between them are separate runs."""
    group: list[_Token] = []
    has_bare_text, link_depth = False, 0
    for token in [*_tokenize(text), _Token("other", len(text))]:
        is_inline = token.kind in ("text", "comment") or token.name in _INLINE_ELEMENTS
        is_link_start = token.kind == "start" and token.name == "a" and not token.is_void
        follows_link = is_link_start and not has_bare_text and any(each.kind == "text" for each in group[-3:])
        if group and (not is_inline or follows_link):
            yield group
            group, has_bare_text, link_depth = [], False, 0
        if is_inline:
            group.append(token)
            link_depth += is_link_start - (token.kind == "end" and token.name == "a")
            has_bare_text |= token.kind == "text" and link_depth <= 0 and not text[token.start : token.end].isspace()


def _format_parts(parts: Sequence[Part]) -> str:
    return "".join(
        escape(part, quote=False).replace("\xa0", "&nbsp;") if isinstance(part, str) else part.payload for part in parts
    )


def _find_attribute_values(text: str, token: _Token, names: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Yield the range, with its quotes, and the value of each attribute of `token` in `names`."""
    for match in _ATTRIBUTE.finditer(text, token.start, token.end) if names else ():
        if match[1].lower() in names:
            yield match.start(2), match.end(2), token.attributes.get(match[1].lower()) or ""


def _list_text_attributes(token: _Token) -> list[str]:
    attributes = token.attributes
    names = [name for name in _TEXT_ATTRIBUTES if name in attributes and token.name != "link"]
    if token.name == "meta" and (attributes.get("name") or attributes.get("property") or "").lower() in _TEXT_METADATA:
        names.append("content")
    if token.name == "input" and (attributes.get("type") or "").lower() in ("submit", "reset", "button"):
        names += [] if "name" in attributes else ["value"]  # a named button's value is sent to the server
    return names


def translate_fragments(job: Job, fragments: Sequence[tuple[int, str]]) -> list[str]:
    """Return the translation of each of `fragments`: the number of its first line, and its HTML."""
    attributes, segments = [], []
    for index, (first_line, text) in enumerate(fragments):
        offsets = find_line_offsets(text)
        for token in _tokenize(text):
            for start, end, value in _find_attribute_values(text, token, _list_text_attributes(token)):
                if any(map(str.isalpha, value)) and not _TEMPLATE_TAG.search(value):
                    attributes.append((index, start, end))
                    segments.append(Segment(value, f"line {first_line + bisect_right(offsets, start) - 1}"))
    edits: list[list[Edit]] = [[] for _ in fragments]
    for (index, start, end), translation in zip(attributes, job.translate(segments), strict=True):
        edits[index].append(Edit(start, end, '"' + escape(translation.text, quote=False).replace('"', "&quot;") + '"'))
    texts = [apply_edits(text, each) for (_, text), each in zip(fragments, edits, strict=True)]

    ranges, paragraphs = [], []
    for index, ((first_line, _), text) in enumerate(zip(fragments, texts, strict=True)):
        offsets = find_line_offsets(text)
        for group in _group_inline_tokens(text):
            source = text[group[0].start : group[-1].end]
            start = group[-1].end - len(source.lstrip(" \t\n"))
            end = group[0].start + len(source.rstrip(" \t\n"))
            paragraph = InlineText(f"line {first_line + bisect_right(offsets, start) - 1}", collapses_space=True)
            for token in group:
                _add_token(paragraph, token, text[max(token.start, start) : min(token.end, end)])
            if paragraph.has_words:
                ranges.append((index, start, end))
                paragraphs.append(paragraph)
    edits = [[] for _ in fragments]
    for (index, start, end), parts in zip(ranges, translate_paragraphs(job, paragraphs), strict=True):
        edits[index].append(Edit(start, end, _format_parts(parts)))
    return [apply_edits(text, each) for text, each in zip(texts, edits, strict=True)]


def _update_declarations(text: str, target_tag: str) -> str:
    """Return the page `text` with `target_tag` as its language and UTF-8 as its declared encoding."""
    edits, head, has_charset = [], None, False
    for token in _Tokenizer(text).tokens:
        values = {}
        if token.kind == "other" and text.startswith("<?xml", token.start):
            values, has_charset = {"encoding": "UTF-8"}, True
        elif token.kind != "start":
            continue
        elif token.name == "html":
            values, head = {"lang": target_tag, "xml:lang": target_tag}, token
        elif token.name == "head":
            head = token
        elif token.name == "meta" and "charset" in token.attributes:
            values, has_charset = {"charset": "utf-8"}, True
        elif token.name == "meta" and (token.attributes.get("http-equiv") or "").lower() == "content-type":
            values, has_charset = {"content": "text/html; charset=utf-8"}, True
        for name, value in values.items():
            for start, end, _ in _find_attribute_values(text, token, [name]):
                end = end - 1 if text[end - 1] in "?/" else end
                if text[start:end].strip("\"'").lower() != value.lower():
                    edits.append(Edit(start, end, f'"{value}"'))
    if head and not has_charset and not text.isascii():  # a browser would assume a legacy encoding
        edits.append(Edit(head.end, head.end, '<meta charset="utf-8"/>'))
    return apply_edits(text, edits)


def translate_document(content: bytes, job: Job) -> bytes:
    text, encode = job.decode_text(content)
    return encode(_update_declarations(translate_fragments(job, [(1, text)])[0], job.target_tag))
