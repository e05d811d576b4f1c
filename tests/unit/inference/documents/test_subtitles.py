import pytest
from support.documents import list_segments, translate_content

from fairseq_tgtda.errors import UserError

SRT = """1
00:00:01,000 --> 00:00:04,200 X1:10
The quick brown fox
jumps over the <font color="red">lazy</font> dog.

7
00:00:05,500 --> 00:00:07,000
{\\an8}<i>- A dog runs.</i>
- Two dogs see a new ship.
"""
VTT = """WEBVTT - The dog

NOTE A dog runs.

STYLE
::cue { color: red }

A dog runs.
00:01.000 --> 00:04.200 align:start
<v Anna>A dog runs.

00:05.000 --> 00:06.000

00:07.000 --> 00:09.000
The <c.red>quick brown</c> fox &amp; the
lazy <00:08.000>dog
"""


@pytest.mark.parametrize(("format_name", "content"), [("srt", SRT), ("vtt", VTT)])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_a_copying_model_leaves_the_file_unchanged(copying_model, format_name, content, line_ending):
    content = "\ufeff" + content.replace("\n", line_ending)
    assert translate_content(format_name, content, copying_model) == content


def test_a_sentence_is_one_segment_across_its_line_break_and_each_speaker_has_another():
    assert list_segments("srt", SRT) == [
        "The quick brown fox <x1/>jumps over the <x2>lazy</x2> dog.",
        "<x1/><x2>- A dog runs.</x2>",
        "- Two dogs see a new ship.",
    ]


def test_only_the_cues_of_webvtt_change():
    expected = VTT.replace(">A dog runs.", ">A DOG RUNS.").replace(
        "The <c.red>quick brown</c> fox &amp; the\nlazy <00:08.000>dog",
        "THE <c.red>QUICK BROWN</c> FOX &amp; THE\nLAZY <00:08.000>DOG",
    )
    assert translate_content("vtt", VTT) == expected


def test_a_short_translation_leaves_no_empty_line_in_its_cue():
    cue = "1\n00:00:01,000 --> 00:00:02,000\n{}\n"
    assert translate_content("srt", cue.format("a\nb\nc"), lambda _: "d <x1/><x2/>") == cue.format("d")


@pytest.mark.parametrize(
    ("format_name", "content"),
    [("srt", "A dog runs.\n"), ("srt", SRT.replace("00:00:05,500", "5s")), ("vtt", SRT), ("vtt", VTT + "\na\nb\n")],
)
def test_an_invalid_file_is_refused(format_name, content):
    with pytest.raises(UserError, match=f"file.{format_name}"):
        translate_content(format_name, content)
