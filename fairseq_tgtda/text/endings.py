"""A sentence's final question mark, exclamation mark or ellipsis, and its form in the target language."""

from collections.abc import Mapping

import regex

# The canonical form of each final mark.
MARK_CLASSES = {**dict.fromkeys("?？؟፧\u037e", "?"), **dict.fromkeys("!！", "!"), **dict.fromkeys("….", "…")}
_CLOSER = r"[\p{Quotation_Mark}\p{Pe}]"
_MARKS = r"(?:[?？؟፧\u037e!！…]|\.{3,}+|\. \. \.)++"
ENDING = regex.compile(rf"(?r)(?P<marks>{_MARKS})(?P<closers>(?: ?{_CLOSER}){{0,3}})$")
_MARK = regex.compile(r"…+|[. ]{3,}|.")
_TAIL = regex.compile(rf"(?r)(?:[\s\p{{Terminal_Punctuation}}…]|{_CLOSER})*+$")
_TERMINAL_PUNCTUATION = regex.compile(r"\s*+[\p{Terminal_Punctuation}…]++")
_LAST_LETTER = regex.compile(r"(?r)\p{L}")
_FORMS_BY_SCRIPT = (
    (regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]"), {"?": "？", "!": "！", "…": "……"}),
    (regex.compile(r"\p{Arabic}"), {"?": "؟"}),
    (regex.compile(r"\p{Greek}"), {"?": ";"}),
)
_FORMS_BY_LANGUAGE = {"fr": {"?": " ?", "!": " !"}, "es": {"?": "¿?", "!": "¡!"}}
INVERTED_MARKS = "¿¡"


def _get_default_forms(translation: str, language: str) -> dict[str, str]:
    letter = _LAST_LETTER.search(translation)
    for script, forms in _FORMS_BY_SCRIPT:
        if letter and script.match(letter[0]):
            return forms
    return _FORMS_BY_LANGUAGE.get(language, {})


def restore_ending(translation: str, ending: str, learned_forms: Mapping[str, str], language: str) -> str:
    """Return `translation` with the marks of `ending`, the source's match of ENDING, in the target's form.

    `learned_forms` maps a canonical mark to its form in the training text, such as "¿?" or " !". Other marks take
    the usual form of the translation's script or of `language`.
    """
    source_match, tail_match = ENDING.search(ending), _TAIL.search(translation)
    assert source_match is not None and tail_match is not None
    forms = _get_default_forms(translation, language) | dict(learned_forms)
    marks = []
    for mark in _MARK.findall(source_match["marks"]):
        mark_class = MARK_CLASSES[mark[0]]
        default = mark[:3] if mark_class == "…" else mark_class
        marks.append(forms.get(mark_class, default))
    opener = marks[0][0] if marks[0][0] in INVERTED_MARKS else ""
    closer = marks[0].lstrip(INVERTED_MARKS) + "".join(mark.lstrip(INVERTED_MARKS + " ") for mark in marks[1:])

    body = translation[: tail_match.start()]
    closers = _TERMINAL_PUNCTUATION.sub("", tail_match[0]).rstrip()
    if opener and opener not in body:
        body = opener + body
    return body + closer + closers if source_match["closers"] else body + closers + closer
