import random

import pytest

from fairseq_tgtda.evaluation.score import Scorer, restore_subwords, score_files
from fairseq_tgtda.utils.files import write_lines


@pytest.mark.parametrize(
    ("language", "reference", "tokenizer"),
    [
        ("zh", "我非常喜欢狗。", "zh"),
        ("xx", "我用Windows和Linux写作。", "zh"),
        ("jpn", "私は犬がとても好きです。", "char"),
        ("tha", "ฉันชอบสุนัขมาก", "char"),
        ("km", "ខ្ញុំចូលចិត្តឆ្កែ", "char"),
        ("lo", "ຂ້ອຍມັກໝາຫຼາຍ", "char"),
        ("my", "ကျွန်တော်ခွေးကြိုက်တယ်", "char"),
        ("bo", "ང་ཁྱི་ལ་དགའ།", "char"),
        ("kor", "나는 그 작은 개를 아주 좋아한다", "13a"),
        ("zh", "wǒ hěn xǐhuan nà zhī gǒu", "13a"),
        ("en", "The sign 狗 stands for a dog", "13a"),
    ],
)
def test_bleus_tokenizer_follows_the_references_script(language, reference, tokenizer):
    scores = Scorer(language)([reference[:-1]], [[reference]])
    assert f"tok:{tokenizer}|" in scores["signature"] and 60 < scores["bleu"] < 100


def test_chrfpp_also_counts_words():
    scores = Scorer("en")(["abc defgh"], [["abcde fgh"]])
    # All six orders of characters match, and neither order of words does.
    assert (scores["chrf"], scores["chrfpp"]) == (100, 75) and "nw:2" in scores["chrfpp_signature"]


def test_the_default_tokenizers_subwords_are_restored_too():
    reference = "it is (nearly) unknown."
    assert restore_subwords(Scorer("en"), ["it is (⁀ nearly ⁀) un@@ known ⁀."], [[reference]]) == ([reference], "BPE")


def segment_like_sentencepiece(line, rng):
    symbols = []
    for char in "▁" + line.replace(" ", "▁"):
        symbols += [f" <0x{byte:02X}> " for byte in char.encode()] if char == "🙂" else [char]
    return " ".join("".join(rng.choice(["", " "]) + symbol for symbol in symbols).replace("▁", " ▁").split())


@pytest.mark.parametrize("seed", range(5))
def test_perfect_sentencepiece_output_scores_100(tmp_path, seed):
    rng, words = random.Random(seed), ["l'été", "(kurz)", "3,5", "猫が好き", "🙂", "a@@", "end."]
    references = [" ".join(rng.choices(words, k=6)) for _ in range(10)]
    write_lines(tmp_path / "reference", references)
    write_lines(tmp_path / "hypothesis", [segment_like_sentencepiece(line, rng) for line in references])
    scores = score_files(Scorer("fr"), tmp_path / "hypothesis", [tmp_path / "reference"])
    assert scores["bleu"] == scores["chrfpp"] == 100 and "restored-from-sentencepiece" in scores["signature"]


@pytest.mark.parametrize("line", ["▁a ▁ca t", "a ca@@ t", "the block ▂▁▂ and @@ are text"])
def test_hypotheses_that_are_written_like_the_references_are_unchanged(line):
    assert restore_subwords(Scorer("en"), [line], [[line]]) == ([line], None)
