"""The serializer of typed settings, and the parser of flags that pass through to fairseq."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.config.commands import TaskConfig, TrainingConfig
from fairseq_tgtda.config.flags import (
    INPUT_FILE_FLAGS,
    decode_stored_flags,
    encode_stored_flags,
    format_arguments,
    is_checksum,
    parse_flags,
    select_persistent_flags,
    serialize_flags,
)
from fairseq_tgtda.errors import UserError

VALUES = ["tgt-da", "adam", "valid", "0.1", "none", "my.project", "loss", "文"]
OTHER_FLAGS = ["--augment", "--optimizer", "--valid-subset", "--lr", "--wandb-project", "--log-file", "--my-option"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Holds a file named after each of VALUES."""
    path = tmp_path_factory.mktemp("flags").resolve()
    for value in VALUES:
        (path / value).write_text(value)
    return path


def test_later_configs_override_earlier_ones_and_unset_fields_are_omitted():
    first = TrainingConfig(dropout=0.1, seed=0, cpu_bf16=True, lr=1 / 3)
    flags = serialize_flags(TaskConfig(source_lang="en", target_lang="de"), first, TrainingConfig(dropout=0.3))
    assert format_arguments(flags) == [
        *("--task=translation_tgtda", "-s=en", "-t=de", "--required-batch-size-multiple=1"),
        *("--seed=0", "--dropout=0.3", "--lr=0.333333", "--cpu-bf16"),
    ]
    assert decode_stored_flags(encode_stored_flags(flags)) == flags


@given(st.dictionaries(st.sampled_from(OTHER_FLAGS + sorted(INPUT_FILE_FLAGS)), st.sampled_from(VALUES)), st.booleans())
def test_only_flags_that_read_a_file_become_paths(directory, flags, use_equals_sign):
    arguments = format_arguments(flags) if use_equals_sign else [part for item in flags.items() for part in item]
    with contextlib.chdir(directory):
        actual = parse_flags(arguments)
    assert actual == {name: str(directory / v) if name in INPUT_FILE_FLAGS else v for name, v in flags.items()}
    checksummed = {name for name, value in select_persistent_flags(actual).items() if is_checksum(value)}
    assert checksummed == flags.keys() & INPUT_FILE_FLAGS


def test_an_unknown_flag_takes_a_file_by_an_explicit_path_and_a_log_file_is_no_input(directory):
    with contextlib.chdir(directory):
        flags = parse_flags(["--my-lexicon", "./adam", "--log-file", str(directory / "loss"), "--switch"])
    assert flags == {"--my-lexicon": str(directory / "adam"), "--log-file": str(directory / "loss"), "--switch": True}
    assert [is_checksum(value) for value in select_persistent_flags(flags).values()] == [True, False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["stray"], "unexpected"), (["--lr=1", "2"], "unexpected"), (["--save-dir", "x"], "set by the recipe")],
)
def test_invalid_arguments_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        parse_flags(arguments)


def test_a_value_cannot_add_a_line_to_a_flag_file():
    with pytest.raises(UserError, match="one line"):
        format_arguments({"--lr": "1\n--user-dir=code"})
