"""Markdown: CommonMark with GitHub's extensions. markdown-it-py locates the text, and the rest of the file is kept."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from ...errors import UserError
from .base import Edit, Job, apply_edits, find_line_offsets
from .html import CODE_ELEMENTS, translate_fragments
from .inline import Code, InlineText, Part, translate_paragraphs

_Rule = Callable[[StateInline, bool], bool]
_INLINE_SYNTAX = "\\`*_[]<>&~$"
_BLOCK_MARKER = regex.compile(r"^(\d{1,9}(?=[.)](?:\s|$))|(?=(?:#{1,6}|[+*\-]|[=\-]++)(?:\s|$)|>|~~~))")
_CELL_TYPES = ("th_open", "td_open")
_HTML_TAG = regex.compile(r"<(/?)([a-zA-Z][\w\-]*+)")
_CONTAINER_PREFIX = regex.compile(r"[ \t>]*+")


class _Syntax(NamedTuple):
    """The payload of a code."""

    source: str
    html: str | None = None  # an equivalent for emphasis, whose delimiters work only at the edges of words


def _record_source(rule: _Rule) -> _Rule:
    """Return `rule`, extended to store the source that it consumes, since inline tokens have no offsets."""

    def apply_rule(state: StateInline, silent: bool) -> bool:
        start, token_count = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        if not silent and len(state.tokens) > token_count:
            token, end = state.tokens[-1], state.pos
            token.meta["source"] = state.src[start:end]
            if rule in (rules_inline.link, rules_inline.image):
                label_start = start + (rule is rules_inline.image)
                label_end = state.md.helpers.parseLinkLabel(state, label_start)
                destination = state.src[label_end + 1 : end]
                if destination in ("", "[]"):  # the text is also the reference's label, and is about to change
                    destination = state.src[label_start : label_end + 1]
                token.meta["source"] = "]" + destination
        return True

    return apply_rule


def _build_parser() -> MarkdownIt:
    parser = MarkdownIt("gfm-like2", {"linkify": False}).disable(["linkify", "text_join"])
    parser.use(front_matter_plugin).use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    parser.use(dollarmath_plugin, allow_space=False, allow_digits=False)
    rules = {"link": rules_inline.link, "image": rules_inline.image, "backticks": rules_inline.backtick}
    for name, rule in (rules | {"autolink": rules_inline.autolink}).items():
        parser.inline.ruler.at(name, _record_source(rule))
    return parser


def _add_html(paragraph: InlineText, source: str, tokens: Iterator[Token]) -> None:
    """Add the tag `source`. An element such as <code> takes its content from the following `tokens`."""
    match = _HTML_TAG.match(source)
    if not match or source.endswith("/>"):
        paragraph.add_marker(_Syntax(source))
    elif match[1]:
        paragraph.close_pair(match[2].lower(), _Syntax(source))
    elif match[2].lower() in CODE_ELEMENTS:
        inner = InlineText("")
        _add_tokens(inner, tokens, "", end_tag=f"</{match[2].lower()}>")
        paragraph.add_literal(_Syntax(source + _format_parts(inner.parts, "")))
    else:
        paragraph.open_pair(match[2].lower(), _Syntax(source))


def _add_tokens(paragraph: InlineText, tokens: Iterator[Token], indent: str, end_tag: str | None = None) -> None:
    """Add `tokens` up to `end_tag`. `indent` begins the line after a hard break."""
    for token in tokens:
        source = token.meta.get("source", "").replace("\n", " ")
        if token.type == "text_special" and end_tag:
            paragraph.add_text(token.markup)
        elif token.type in ("text", "text_special"):
            paragraph.add_text(token.content)
        elif token.type == "softbreak":
            paragraph.add_text(" ")
        elif token.type == "hardbreak":
            paragraph.add_marker(_Syntax("  \n" + indent))
        elif token.type == "html_inline" and end_tag:
            paragraph.add_text(token.content)
            if token.content.lower() == end_tag:
                return
        elif token.type == "html_inline":
            _add_html(paragraph, token.content.replace("\n", " "), tokens)
        elif token.type == "link_open" and token.markup == "autolink":
            closing = next(each for each in tokens if each.type == "link_close")
            paragraph.add_literal(_Syntax(closing.meta["source"]))
        elif token.type == "image":
            paragraph.open_pair("image", _Syntax("!["))
            _add_tokens(paragraph, iter(token.children or ()), indent)
            paragraph.close_pair("image", _Syntax(source))
        elif token.type in ("link_open", "link_close"):
            (paragraph.open_pair if token.nesting > 0 else paragraph.close_pair)("[", _Syntax(source or "["))
        elif token.nesting > 0:
            paragraph.open_pair(token.markup, _Syntax(token.markup, f"<{token.tag}>"))
        elif token.nesting < 0:
            paragraph.close_pair(token.markup, _Syntax(token.markup, f"</{token.tag}>"))
        elif token.type == "footnote_ref":
            paragraph.add_marker(_Syntax(f"[^{token.meta['label']}]"))
        else:  # code or mathematics
            paragraph.add_literal(_Syntax(source or token.markup + token.content.replace("\n", " ") + token.markup))


def _format_parts(parts: Sequence[Part], escaped: str, *, starts_block: bool = False, uses_html: bool = False) -> str:
    """Return the Markdown of `parts`, with a backslash before each character of the text that is in `escaped`."""
    table, output = {ord(character): "\\" + character for character in escaped}, []
    for part in parts:
        if isinstance(part, Code):
            output.append(uses_html and part.payload.html or part.payload.source)
        else:
            text = part.translate(table).replace("\xa0", "&nbsp;")
            starts_line = "\n" in output[-1] if output else starts_block
            output.append(_BLOCK_MARKER.sub(r"\1\\", text.lstrip(" "), 1) if starts_line else text)
    return "".join(output)


def _summarize_parts(parts: Sequence[Part]) -> str:
    """Return the text of `parts` without white space, and with a null character for each code."""
    return "".join("".join(part if isinstance(part, str) else "\0" for part in parts).split())


def _format_translation(
    parser: MarkdownIt, environment: dict[str, Any], token: Token, parts: Sequence[Part], starts_block: bool
) -> str:
    """Return the Markdown with the fewest escapes that parses to `parts`, the translation of the inline `token`."""
    escapes = (child.content for child in token.children or () if child.info == "escape")
    source_escapes = "".join(content for content in escapes if len(content) == 1)  # a backslash before a letter is text
    for escaped in (source_escapes, source_escapes + _INLINE_SYNTAX):
        text, parsed = _format_parts(parts, escaped, starts_block=starts_block), InlineText("")
        _add_tokens(parsed, iter(parser.parseInline(text, environment)[0].children or ()), "")
        if _summarize_parts(parsed.parts) == _summarize_parts(parts):
            return text
    return _format_parts(parts, escaped, starts_block=starts_block, uses_html=True)


def _locate_content(text: str, offsets: list[int], token: Token, cursor: int, is_cell: bool) -> tuple[int, int]:
    """Return the range of the inline `token` in `text`, or -1 for an end that is not found."""
    assert token.map is not None
    first, lines = token.map[0], token.content.split("\n")
    if is_cell:
        content = token.content.replace("|", "\\|")
        start = text.find(content, max(cursor, offsets[first]), offsets[first + 1])
        return start, start + len(content)
    if lines[0].strip() not in text[offsets[first] : offsets[first + 1]]:  # an alert's first line is not content
        first += 1
    last = first + len(lines) - 1
    start = text.rfind(lines[0].strip(), offsets[first], offsets[first + 1])
    last_start = text.rfind(lines[-1].strip(), offsets[last], offsets[last + 1])
    return start, last_start + len(lines[-1].strip()) if last_start >= 0 else -1


def _edit_html_blocks(job: Job, text: str, offsets: list[int], tokens: list[Token]) -> Iterator[Edit]:
    """Yield the translations of the HTML blocks. One in a list or a block quote keeps its prefix on each line."""
    blocks = [(token, token.map) for token in tokens if token.type == "html_block" and token.map]
    fragments = [(lines[0] + 1, token.content.rstrip("\n")) for token, lines in blocks]
    for (_, lines), (_, source), result in zip(blocks, fragments, translate_fragments(job, fragments), strict=True):
        if result != source:
            first_line = source.partition("\n")[0].lstrip()
            start = text.rindex(first_line, offsets[lines[0]], offsets[lines[0] + 1])
            indent = regex.sub(r"[^>\t]", " ", text[offsets[lines[0]] : start])
            end = offsets[lines[0] + source.count("\n") + 1] - 1
            yield Edit(start, end, result.lstrip(" \t").replace("\n", "\n" + indent))


def translate_document(content: bytes, job: Job) -> bytes:
    text, encode = job.decode_text(content)
    parser, offsets = _build_parser(), find_line_offsets(text)
    environment: dict[str, Any] = {}
    tokens = parser.parse(text, environment)
    locations, paragraphs, cursor = [], [], 0
    for parent, token in zip(tokens, tokens[1:], strict=False):
        if token.type != "inline" or not token.map or not token.content.strip():
            continue
        is_cell = parent.type in _CELL_TYPES
        start, cursor = _locate_content(text, offsets, token, cursor, is_cell)
        paragraph = InlineText(f"line {token.map[0] + 1}", collapses_space=True)
        if min(start, cursor) < 0:
            raise UserError(f"{job.name}, {paragraph.location}: cannot locate the text {token.content[:100]!r}")
        indent = _CONTAINER_PREFIX.match(text, offsets[min(token.map[0] + 1, len(offsets) - 2)])
        _add_tokens(paragraph, iter(token.children or ()), indent[0] if indent else "")
        if paragraph.has_words:
            locations.append((token, parent, start, cursor))
            paragraphs.append(paragraph)
    edits = []
    for (token, parent, start, end), parts in zip(locations, translate_paragraphs(job, paragraphs), strict=True):
        is_cell = parent.type in _CELL_TYPES
        result = _format_translation(parser, environment, token, parts, not is_cell and "#" not in parent.markup)
        edits.append(Edit(start, end, result.replace("|", "\\|") if is_cell else result))
    return encode(apply_edits(text, [*edits, *_edit_html_blocks(job, text, offsets, tokens)]))
