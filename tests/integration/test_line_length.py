"""The text processing around the model takes time linear in the length of a line."""

import timeit
from time import process_time

import pytest
from support.text_processing import build_processor, translate_with

UNITS = ["a", "a.", "a@", "1,", "1 ", "dog 🦊 ", "www.", "http://(", "+1 ", "' ", "A. ", "é ", "-", "猫", "a'", "/a"]
UNITS += ["<b>a ", "<b>a</b> ", "%s a ", "{", "`", "*a ", "[a", "a_", "?", "<a '", "&a;", "a/", "12 a ", ". "]


@pytest.fixture(scope="module")
def processor(tmp_path_factory):
    return build_processor(tmp_path_factory.mktemp("processor"))


@pytest.mark.parametrize("unit", UNITS)
def test_a_line_16_times_as_long_takes_far_less_than_256_times_the_cpu_time(processor, unit):
    def measure_cpu_time(length):
        lines = ["dog " + unit * (length // len(unit)) + " dog"]
        return min(timeit.repeat(lambda: translate_with(processor, lines), timer=process_time, number=1, repeat=2))

    assert measure_cpu_time(16_000) < 64 * measure_cpu_time(1_000)
