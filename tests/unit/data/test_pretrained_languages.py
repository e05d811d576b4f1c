"""The user's language codes find a pretrained model's tags."""

import pytest
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M100_CODES
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART_TOKENS
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_TOKENS

from fairseq_tgtda.data.pretrained import find_language_token


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("en", ["eng_Latn", "__en__", "en_XX"]),
        ("deu", ["deu_Latn", "__de__", "de_DE"]),
        ("pt_BR", ["por_Latn", "__pt__", "pt_XX"]),
        ("zh", ["zho_Hans", "__zh__", "zh_CN"]),
        ("zh_TW", ["zho_Hant", "__zh__", "zh_CN"]),
        ("ar", ["arb_Arab", "__ar__", "ar_AR"]),
        ("sw", ["swh_Latn", "__sw__", "sw_KE"]),
        ("tl", ["tgl_Latn", "__tl__", "tl_XX"]),
        ("no", ["nob_Latn", "__no__", None]),
        ("bs", ["bos_Latn", "__bs__", None]),
        ("aym", ["ayr_Latn", None, None]),
        ("yor", ["yor_Latn", "__yo__", None]),
        ("ace_Arab", ["ace_Arab", None, None]),
        ("bzd", [None, None, None]),
        ("source", [None, None, None]),
    ],
)
def test_a_code_finds_the_tag_of_its_own_language_only(code, expected):
    m2m100_tokens = [f"__{name}__" for name in M2M100_CODES["m2m100"]]
    assert [find_language_token(code, tokens) for tokens in (NLLB_TOKENS, m2m100_tokens, MBART_TOKENS)] == expected
