import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.documents import list_segments, translate_content

from fairseq_tgtda.errors import UserError

PAGE = """<!DOCTYPE html>
<html lang="de">
<head><meta charset=UTF-8><title>The red ball</title>
<style>p > b { color: red }</style><script>if (a < b) alert("<p>The dog</p>")</script></head>
<body>
  <!-- The fox -->
  <p CLASS=note>The <b>quick brown</b> fox jumps over <a href='a.html?b&amp;c'>the <i>lazy</i> dog</a>.
  <p>A dog runs <code>ls &lt;dir&gt;</code> in the park,<br>and Anna sees <img src=a.png alt="the fox"> the fox.</p>
  <pre>The dog
    runs</pre>
  <ul><li>Two dogs<li>Two foxes</ul>
</body>
</html>
"""


def test_a_copying_model_leaves_the_page_unchanged(copying_model):
    assert translate_content("html", PAGE, copying_model) == PAGE


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<p>a <b>b</b>\n  c &amp; d&nbsp;&lt;</p>", "<p>A <b>B</b> C &amp; D&nbsp;&lt;</p>"),
        ("<p>a <code>b <i>c</i></code> d</p>", "<p>A <code>b <i>c</i></code> D</p>"),
        ('<div translate="no"><div>a</div>b</div>c', '<div translate="no"><div>a</div>b</div>C'),
        ("<ul><li class=notranslate>a<li>b</ul>", "<ul><li class=notranslate>a<li>B</ul>"),
        ("<p>a <code>b</p><p>c</p>", "<p>A <code>b</p><p>C</p>"),
        ("<img alt='a \"b\"' data-x='alt=c' src=d>", "<img alt=\"A &quot;B&quot;\" data-x='alt=c' src=d>"),
        ('<meta name="description" content="a">', '<meta name="description" content="A">'),
        ('<input type=submit value=go><input value="a">', '<input type=submit value="GO"><input value="a">'),
        ("<p>a {{ b|c }} {% if d > 1 %}e{% endif %}</p>", "<p>A {{ b|c }} {% if d > 1 %}E{% endif %}</p>"),
        ("<p>a <b>b <i>c</b> d</i></p>", "<p>A <b>B <i>C</b> D</i></p>"),
        ("<p>a {x1} <b>b</b> &lt;x1&gt;</p>", "<p>A {x1} <b>B</b> &lt;x1&gt;</p>"),
        ("\ufeff<p>a</p>\r\n<p>b</p>\r\n", "\ufeff<p>A</p>\r\n<p>B</p>\r\n"),
        ("<html lang=en><head></head>ä", '<html lang="de"><head><meta charset="utf-8"/></head>Ä'),
    ],
)
def test_only_the_text_changes(source, expected):
    assert translate_content("html", source) == expected


def test_a_sentence_is_one_segment_and_each_link_of_a_menu_is_another():
    page = "<p>See <a href=a>this</a> <a href=b>page</a>.</p><nav><a href=a>Home</a> <a href=b>Help</a></nav>"
    assert list_segments("html", page) == ["See <x1>this</x1> <x2>page</x2>.", "<x1>Home</x1>", "<x1>Help</x1>"]


def test_a_translation_stays_text():
    assert translate_content("html", "<p>a</p>", lambda _: "<script>&") == "<p>&lt;script&gt;&amp;</p>"


def test_a_translation_that_loses_a_code_is_refused():
    with pytest.raises(UserError, match="file.html, line 2: the translation lacks or repeats an inline code"):
        translate_content("html", "\n<p>a <b>b</b></p>", lambda _: "c")


def test_a_legacy_encoding_must_be_named_and_its_declaration_is_updated():
    page = '<meta http-equiv="Content-Type" content="text/html; charset=windows-1252"><p>é</p>'
    with pytest.raises(UserError, match="--encoding"):
        translate_content("html", page.encode("cp1252"))
    assert translate_content("html", page, encoding="cp1252") == page.replace("windows-1252", "utf-8").replace("é", "É")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [
                "<p>",
                "</p>",
                "<b>",
                "</b>",
                "<a>",
                "</a>",
                "<code>",
                "</code>",
                "<br>",
                "<!--c-->",
                "<pre>",
                "a",
                "b",
                "{x1}",
            ]
        )
    )
)
def test_any_sequence_of_tags_survives(tokens):
    page = " ".join(tokens)
    assert translate_content("html", page, str) == page
