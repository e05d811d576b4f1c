"""Writes and prepares small corpora."""

from argparse import ArgumentParser

from fairseq_tgtda.cli import prepare as command
from support.commands import read_json, split_arguments


def run_prepare(directory, *flags, out="out"):
    """Run `tgtda prepare` in process, from en to de by default, into `directory / out`. Return its report."""
    parser = ArgumentParser()
    command.add_arguments(parser)
    command.run(parser.parse_args(split_arguments(["-s en -t de", *flags, "--out", directory / out])))
    return read_json(directory / out / "settings.json")["report"]


def write_aligned_files(directory, name, source, target):
    """Write `name`.en and `name`.de in `directory`, and return their prefix."""
    for language, text in (("en", source), ("de", target)):
        (directory / f"{name}.{language}").write_bytes(text if isinstance(text, bytes) else text.encode())
    return directory / name


def get_all_set_flags(prefix):
    return ["--train", prefix, "--valid", prefix, "--test", prefix]


CYRILLIC = str.maketrans("abdefgijklmnoprstuv", "абдефгийклмнопрстув")
