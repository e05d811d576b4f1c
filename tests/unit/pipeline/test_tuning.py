"""The search for decoding settings."""

from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.inference.decoding import Decoding
from fairseq_tgtda.pipeline.tuning import (
    MAX_TUNING_LINES,
    MIN_UNCONTAMINATED_LINES,
    Trial,
    search_decoding,
    select_tuning_lines,
)


def search(chrf_gains, length_gains, bleu=2):
    """Return the decoding that is chosen if each setting adds its entry in `chrf_gains` and in `length_gains`."""

    def run_trial(decoding):
        settings = [decoding.keep, *decoding.options.keys() & {"mbr"}, decoding.options.get("lenpen")]
        chrf, length = (sum(gains.get(name, 0) for name in settings) for gains in (chrf_gains, length_gains))
        return Trial(decoding, 20 + chrf, bleu, 0.7 + length)

    return search_decoding(Decoding(), run_trial, has_words=True).decoding


def test_a_setting_must_gain_clearly_and_not_by_length():
    assert search({"names": 0.4, 2: 0.4, "mbr": -1}, {}) == Decoding()
    assert search({"names": 2, "unknown": 2.1, 2: 1}, {}) == Decoding({"lenpen": 2}, keep="names")
    gains = {"unknown": 3, "mbr": 1, 1: 0.1, 1.5: 0.2, 2.5: 9}
    assert search(gains, {"mbr": 0.29, 2.5: 0.02}) == Decoding({"mbr": 64, "lenpen": 1.5}, keep="unknown")
    assert search({"mbr": 1, 0.7: 1}, {"mbr": 0.5, 0.5: -0.3, 0.7: -0.25}) == Decoding({"mbr": 64, "lenpen": 0.7})
    assert search(gains, {"mbr": 0.4}) == Decoding(keep="unknown")
    assert search({2: 1, "mbr": 9}, {}, bleu=30) == Decoding({"lenpen": 2})
    assert search({0.5: 1}, {"none": 0.5, 0.5: -0.2}, bleu=30) == Decoding({"lenpen": 0.5})


@given(st.integers(1, 1500), st.floats(0, 1), st.randoms(use_true_random=True))
def test_no_contaminated_line_is_tuned_on(line_count, fraction, rng):
    contaminated = set(rng.sample(range(line_count), round(fraction * line_count)))
    clean_count = line_count - len(contaminated)
    columns = select_tuning_lines([range(line_count), range(0, -line_count, -1)], contaminated)
    if contaminated and clean_count < MIN_UNCONTAMINATED_LINES:
        assert columns is None
    else:
        sources, references = columns
        assert contaminated.isdisjoint(sources) and [-index for index in sources] == references
        assert min(clean_count, MAX_TUNING_LINES // 2) <= len(sources) <= MAX_TUNING_LINES
