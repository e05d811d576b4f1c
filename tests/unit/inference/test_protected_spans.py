"""Protected spans and frames, under decoders that copy, drop, duplicate or reorder what they read."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.text_processing import (
    build_constant_decoder,
    build_processor,
    build_processor_from_pairs,
    record_calls,
    translate_with,
)

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference import parsing
from fairseq_tgtda.text import spans
from fairseq_tgtda.text.placeholders import PLACEHOLDERS

NUMBERS = ["7", "14", "900", "-273", "+5", "1.5", "3-1", "50%", "12 %", "$48,207.50", "9 €", "1,250,731", "10:45"]
LITERALS = [
    *("%s", "%5.2f", "%lld", "%1$s", "%(count)d", "%{user_name}", "%PATH%", "{}", "{0}", "{name}", "{n:>4}"),
    *("{{ owner }}", "${title}", "$HOME", "$(date)", "<%= who %>", "-v", "-rf", "--dry-run", "--level=3"),
    *("/etc/fstab", "~/.config/app.toml", "./run.sh", r"C:\Program Files\App\a.exe", "src/main.py", "notes.txt"),
    *("`ls  -l`", "<code>a < b</code>", "max_len", "close()", "&amp;", "&#169;", "caf&eacute;", "AB1234", "3D"),
    *("o'hara@example.org", "A.Fox+1@mail.example.org", "https://example.org/A_(b)?id=7&x=%20", "example.nl"),
    *("www.example.org", "example.org/Fox", "shop.example.co.uk", "@red_fox", "(040) 9876 5432", "+49 (30) 1234567"),
    *("'%c'", "<a@example.net>", "DEBUG=$LEVEL", "frame-%03d.png", "C++", "−40 °C"),
    *("555-0142", "01 23 45 67 89", "🦊", "👩🏽‍🔬", "🇳🇬", "1️⃣", "Çağla Öztürk", "Ґалаґан", "€"),
]
TAG = re.compile(r"</?[a-z][^<>]*>")


@pytest.mark.parametrize("template", ["The dog sees {} in the park.", "The fox sees {}."])
def test_a_span_survives_a_model_that_copies_it_and_one_that_drops_it(any_processor, template):
    lines = [template.format(span) for span in NUMBERS + LITERALS]
    assert translate_with(any_processor, lines) == lines
    outputs = translate_with(any_processor, lines, build_constant_decoder(any_processor, "A fox runs."))
    for span, output in zip(NUMBERS + LITERALS, outputs, strict=True):
        assert output.count(span) == 1
        assert output.replace(span, "").replace(" ", "") == "Afoxruns."


@pytest.fixture(scope="module", params=["unicode", "moses", "none"])
def processor_of_each_tokenizer(request, tmp_path_factory):
    return build_processor(tmp_path_factory.mktemp(request.param), tokenizer=request.param)


@settings(max_examples=40)
@given(st.lists(st.sampled_from(NUMBERS + LITERALS), min_size=1, max_size=7, unique=True), st.randoms())
def test_each_span_occurs_exactly_once_whatever_the_model_writes(processor_of_each_tokenizer, span_texts, random):
    def corrupt(sources):
        words = [re.findall(r"(?:\S+@@ )*\S+", " ".join(source)) + list(PLACEHOLDERS[:2]) for source in sources]
        return [" ".join(["dog", *random.choices(choices, k=random.randint(0, 12))]).split() for choices in words]

    line = "The dog sees " + " and ".join(span_texts) + " in the park."
    (output,) = translate_with(processor_of_each_tokenizer, [line], corrupt)
    # Longer spans are removed first, since a shorter one may be a substring. A number is not part of a longer one.
    for span in sorted(span_texts, key=len, reverse=True):
        pattern = re.escape(span)
        if span in NUMBERS:
            pattern = rf"(?<![\w+-])(?<!\d[.,:])(?<![$]){pattern}(?![.,:-]?\d|(?<=\d) ?%(?!\S))"
        output, count = re.subn(pattern, " x ", output)
        assert count == 1, span


@pytest.mark.parametrize(
    "line",
    [
        "He/she/it runs.",
        "The dog runs.the fox jumps.",
        "A red-brown fox - why?",
        "2 * 3 < 7",
        "Bien -dijo ella-, vamos.",
    ],
)
def test_ordinary_punctuation_is_no_literal(line):
    assert {span.kind for span in spans.find_spans(line, lambda word: True)} <= {spans.SpanKind.NUMBER}


@pytest.mark.parametrize(
    ("source", "written", "is_accepted"),
    [
        *(("48,207.5", written, True) for written in ("48.207,5", "48207,5", "48 207,5")),
        *(("48,207.5", written, False) for written in ("48.270,5", "482075")),
        ("1.5", "1,5", True),
        ("1.5", "1.15", False),
        ("3.141", "3141", False),
        ("-273", "273", False),
        ("273", "-273", False),
        ("$5", "5 $", True),
        ("$5", "5", False),
        ("50%", "50 %", True),
        ("50%", "50", False),
        ("92", "2", False),
        ("14", "14 or 14", False),
        ("900", "900 or 900 900", False),
        ("10.0.0.1", "10,0,0,1", False),
        ("2", "two", False),
    ],
)
def test_a_number_may_change_only_its_separators(number_processor, source, written, is_accepted):
    def decode(sources):
        return [
            s if PLACEHOLDERS[0] in s else number_processor.to_subwords(f"Anna sees {written} dogs.") for s in sources
        ]

    outputs, calls = record_calls(number_processor, [f"Anna sees {source} dogs."], decode)
    assert outputs == [f"Anna sees {written if is_accepted else source} dogs."]
    assert calls[1:] == ([] if is_accepted else [["Anna sees _ dogs."]])


@pytest.fixture(scope="module")
def number_processor(tmp_path_factory):
    return build_processor(tmp_path_factory.mktemp("numbers"), ["Anna sees two or $1,234.5 - 67890% dogs."])


def test_a_number_is_spelled_out_only_as_the_corpus_spells_it(tmp_path):
    animals = {"dogs": "chiens", "cats": "chats", "rats": "rats", "owls": "hiboux"}
    counts = {"14": "quatorze", "4": "quatre", "21": "vingt un", "some": "des", "the": "les", "my": "mes"}
    pairs = [(f"{count} {animal}.", f"{counts[count]} {animals[animal]}.") for count in counts for animal in animals]
    # A word that only accompanies a number does not spell it.
    pairs += [(f"{animal} of 27 years.", f"{animals[animal]} de ans.") for animal in animals]
    processor = build_processor_from_pairs(tmp_path, pairs)

    def translate(line, output):
        return translate_with(processor, [line], build_constant_decoder(processor, output))[0]

    assert translate("14 dogs.", "Quatorze chiens.") == "Quatorze chiens."
    assert translate("21 dogs.", "vingt un chiens.") == "vingt un chiens."
    assert "14" in translate("14 dogs.", "quatre chiens.")
    assert "27" in translate("dogs of 27 years.", "chiens de ans.")
    assert "4" in translate("4 dogs.", "quatre-vingts chiens.")
    assert "4" in translate("4 dogs.", "vingt quatre chiens.")
    assert "21" in translate("21 dogs.", "vingt chiens.")


def test_only_positional_placeholders_keep_the_source_order(processor):
    lines = ["%s sees %d", "%1$s sees %2$d"]
    assert translate_with(processor, lines, lambda sources: [s[::-1] for s in sources]) == [
        "%s sees %d",
        "%2$d sees %1$s",
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("The <b>brown</b> fox sees the park.", "ship ball <b>red</b> run ball lazy."),
        ("The **brown fox** sees the park.", "ship **ball red** run ball lazy."),
        (
            '<a href="x?a=1">Anna</a> sees [the park](http://a.org).',
            '<a href="x?a=1">Anna</a> run [ball lazy](http://a.org).',
        ),
        ("The fox sees <i><b>%s</b></i>.", "ship ball run <i><b>%s</b></i>."),
    ],
)
def test_paired_markup_surrounds_the_translation_of_its_content(processor, line, expected):
    lexicon = {"The": "ship", "the": "ball", "brown": "red", "fox": "ball", "sees": "run", "park": "lazy"}

    def translate_words(sources):  # an adjective follows its noun
        texts = [" ".join(source).replace("brown fox", "fox brown") for source in sources]
        return [[lexicon.get(word, word) for word in text.split()] for text in texts]

    assert translate_with(processor, [line], translate_words) == [expected]


marked_up_text = st.recursive(
    st.sampled_from(["the dog", "sees", "a fox,", "runs.", "<br/>", "%s", "14"]),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map(" ".join)
        | st.builds("<{0}>{1}</{0}>".format, st.sampled_from(["b", "i", "p"]), inner)
    ),
    max_leaves=12,
)


@settings(max_examples=40)
@given(marked_up_text, st.sampled_from(["", "fox", "Anna sees the red ball, and a dog runs."]))
def test_tags_keep_their_order_and_are_never_shown(any_processor, line, output):
    (translation,), calls = record_calls(any_processor, [line], build_constant_decoder(any_processor, output))
    assert TAG.findall(translation) == TAG.findall(line)
    assert not any("<" in source for call in calls for source in call)


FRAMES = [
    *("    {}", "\t{}  ", "- {}", "* {}", "• {}", "2) {}", "12. {}", "(a) {}", "iv) {}", "1.2.3 {}", "## {}", "> {}"),
    *("- [x] {}", "[00:01:02.000 --> 00:01:04.500] {}", "00:12:03 {}", "<p>{}</p>", '<li class="a">{}</li>', "**{}**"),
    *('"{}"', "« {} »", "“{}”", "({})", "🦊 {} 🦊", "IV. {}", "B. {}", "%s: {}: %d", r"{}\n"),
]


def is_valid_nesting(frames):
    """Markdown emphasis cannot enclose a space or another asterisk at its edge, and "(2) text)" is ambiguous."""
    return "**{}**" not in frames[:-1] and not (frames[0] == "({})" and ") " in frames[-1])


@settings(max_examples=40)
@given(st.lists(st.sampled_from(FRAMES), min_size=1, max_size=2, unique=True).filter(is_valid_nesting))
def test_a_frame_is_kept_and_not_shown(processor_of_each_tokenizer, frames):
    processor, template = processor_of_each_tokenizer, frames[0].format(frames[-1]) if len(frames) > 1 else frames[0]
    outputs, calls = record_calls(
        processor, [template.format("A dog runs")], build_constant_decoder(processor, "The fox")
    )
    assert (outputs, calls) == ([template.format("The fox")], [["A dog runs"]])


def test_frames_between_sentences_are_kept(any_processor):
    lines = [
        "A dog runs.<br/>A fox runs.",
        "<td>A dog runs</td><td>A fox runs</td>",
        'A dog runs. <b>"A fox runs."</b>',
    ]
    outputs, (sources,) = record_calls(any_processor, lines)
    assert outputs == lines
    assert [source.rstrip(".") for source in sources] == ["A dog runs", "A fox runs"] * 3


@pytest.mark.parametrize(
    ("target", "line", "output", "expected"),
    [
        ("de", "A dog runs?", "The fox.", "The fox?"),
        ("de", "A dog runs!", "The fox", "The fox!"),
        ("de", "A dog runs?!", "The fox.", "The fox?!"),
        ("de", "A dog runs...", "The fox .......", "The fox..."),
        ("de", 'A dog sees "why?"', 'The "fox".', 'The "fox?"'),
        ("fra", "A dog runs?", "The fox.", "The fox ?"),
        ("es", "A dog runs!", "The fox.", "¡The fox!"),
        ("zh", "A dog runs?", "狗。", "狗？"),
        ("ar", "A dog runs?", "كلب.", "كلب؟"),
    ],
)
def test_a_final_mark_takes_the_targets_form(tmp_path, target, line, output, expected):
    processor = build_processor(tmp_path, ['A dog sees "why" and runs.'], target=target)
    outputs, ((source,),) = record_calls(processor, [line], build_constant_decoder(processor, output))
    assert outputs == [expected]
    assert source.count(".") == 1 and not {"?", "!"} & set(source)


def test_a_corpus_with_questions_shows_them_and_defines_their_form(tmp_path):
    processor = build_processor_from_pairs(
        tmp_path, [(f"A {word} runs?", f"¿El {word} ?") for word in ("dog", "fox", "cat")]
    )
    outputs, calls = record_calls(processor, ["A dog runs?"], build_constant_decoder(processor, "El dog"))
    assert (outputs, calls) == (["¿El dog ?"], [["A dog runs?"]])


def test_line_breaks_are_kept_except_for_the_terminator_of_a_single_line(processor):
    texts = ["A dog runs.\r\n\r\n  - A fox runs.\n", "A dog\nruns", "A dog runs.\n"]
    assert translate_with(processor, texts) == [*texts[:2], "A dog runs."]


@pytest.mark.parametrize("line_by_line", [False, True])
def test_user_patterns_are_protected(processor_of_each_tokenizer, line_by_line):
    processor, line = processor_of_each_tokenizer, "Anna sees New  York. The fox at www.example.org/fox"
    options = {"protect": (r"New\s+York\. The", "fox", "z*"), "line_by_line": line_by_line}
    (output,) = translate_with(processor, [line], build_constant_decoder(processor, "A dog runs"), **options)
    assert "New  York. The fox" in output and "www.example.org/fox" in output and output.count("fox") == 2


def test_an_invalid_or_exponential_pattern_is_refused(processor, monkeypatch):
    with pytest.raises(UserError, match=r"protect '\(': not a valid regular expression"):
        translate_with(processor, ["a"], protect=("(",))
    monkeypatch.setattr(spans, "MATCH_TIMEOUT_SECONDS", 0.01)
    with pytest.raises(UserError, match="exceeded the timeout"):
        translate_with(processor, ["a" * 60 + "!"], protect=("(a|aa)+$",))


def test_a_span_with_a_replacement_is_written_as_that(any_processor, monkeypatch):
    def find_term(line, patterns):
        return [spans.Span("fox", spans.SpanKind.LITERAL, line.index("fox"), replacement="Fuchs")]

    monkeypatch.setattr(parsing, "find_user_spans", find_term)
    assert translate_with(any_processor, ["The fox runs.", "- fox"]) == ["The Fuchs runs.", "- Fuchs"]


def test_the_escapes_of_tokenized_text_reach_the_model(tmp_path):
    lines = ["the dog &apos;s &quot; ball &quot; ."]
    assert record_calls(build_processor(tmp_path, lines, tokenizer="none"), lines) == (lines, [lines])
