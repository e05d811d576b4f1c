import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.documents import list_segments, translate_content

GUIDE = """---
title: The dog
---
# The red ball #

The **quick brown** fox jumps over [the _lazy_ dog](a.md "b"), and Anna sees `the  fox`.[^1]

- [x] A dog runs.
    1. Two dogs see ![the fox](a.png) in the park.

> [!NOTE]
> The fox sees <https://example.org> in the park.

```sh
rm -rf build
```

| The dog | The dog |
|---|---|
| `a\\|b` | Two foxes |

[^1]: A dog runs.

[label]: https://example.org
"""


def test_a_copying_model_leaves_the_file_unchanged(copying_model):
    assert translate_content("markdown", GUIDE, copying_model) == GUIDE


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("> - a\n>   b *c*\n", "> - A B *C*\n"),
        ("> a  \n> b\n", "> A  \n> B\n"),
        ("a\n===\n\n    code\n", "A\n===\n\n    code\n"),
        ("see [a] and [a][]\n\n[a]: b\n", "SEE [A][a] AND [A][a]\n\n[a]: b\n"),
        ("A \\N IN b", "A \\N IN B"),
        ("[![a](b.png)](c)", "[![A](b.png)](c)"),
        ("a \\*b\\* snake_case $x_i$ costs $5", "A \\*B\\* SNAKE_CASE $x_i$ COSTS $5"),
        ("a <kbd>b &lt; *c*</kbd> <b>d</b>", "A <kbd>b &lt; *c*</kbd> <b>D</b>"),
        (
            "<details>\n<summary>a</summary>\n\nb\n\n</details>\n",
            "<details>\n<summary>A</summary>\n\nB\n\n</details>\n",
        ),
        ("> <div>\n> a\n> </div>\n", "> <div>\n> A\n> </div>\n"),
        ("> [!NOTE]\n> NOTE a\n", "> [!NOTE]\n> NOTE A\n"),
        ("- [x] x\n- [ ] b\n  c\n", "- [x] X\n- [ ] B C\n"),
        ("a | a\n-|-\n | a\n", "A | A\n-|-\n | A\n"),
        ("a\r\n\r\n\tb\r\n", "A\r\n\r\n\tb\r\n"),
    ],
)
def test_only_the_text_changes(source, expected):
    assert translate_content("markdown", source) == expected


def test_a_wrapped_sentence_is_one_segment():
    assert list_segments("markdown", "- Run `a`\n  **now**.\n") == ["Run {x1} <x2>now</x2>."]


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("a", "1. *b* <i>", "1\\. \\*b\\* \\<i\\>"),
        ("a", "# b", "\\# b"),
        ("a _b_", "c<x1>d</x1>e", "c<em>d</em>e"),
        ("|a|\n|-|", "b|c", "|b\\|c|\n|-|"),
    ],
)
def test_a_translation_does_not_change_the_structure(source, translation, expected):
    assert translate_content("markdown", source, lambda _: translation) == expected


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "b", " ", "\n", "\n\n", "> ", "- ", "# ", "*", "**", "`", "[", "](c)", "\\*"])))
def test_a_copied_file_renders_as_before(tokens):
    def render_html(text):
        return " ".join(MarkdownIt().render(text).split())

    text = "".join(tokens)
    assert render_html(translate_content("markdown", text, str)) == render_html(text)
