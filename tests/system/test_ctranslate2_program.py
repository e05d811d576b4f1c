"""A CTranslate2 export, run as its README says."""

import os
import re
import shlex
import shutil
import sys
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement
from support.commands import read_file_lines, run_command

from fairseq_tgtda import Translator
from fairseq_tgtda.inference.decoding import Decoding, write_decoding


def link_packages(requirements, directory):
    """Link the installed `requirements` and their dependencies into `directory`, as pip would install them."""
    directory.mkdir()
    pending, linked = list(map(Requirement, requirements)), set()
    while pending:
        requirement = pending.pop()
        if str(requirement) in linked:
            continue
        linked.add(str(requirement))
        package = distribution(requirement.name)
        assert requirement.specifier.contains(package.version, prereleases=True)
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__", *os.listdir(directory)}:
            (directory / name).symlink_to(package.locate_file(name))
        environments = [{"extra": extra} for extra in ("", *requirement.extras)]
        dependencies = map(Requirement, package.requires or ())
        pending += [each for each in dependencies if not each.marker or any(map(each.marker.evaluate, environments))]


@pytest.mark.parametrize(("source", "tokenizer"), [("fra", "unicode"), ("fra", "moses"), ("zho", "moses")])
def test_the_program_runs_on_the_readmes_packages_alone(exports, tmp_path, source, tokenizer):
    directory = shutil.copytree(exports / "fp32", tmp_path / "export")
    for path in (directory / "settings.json", directory / "text.json"):  # the same model, under another code
        text = re.sub(r'"en(?=["-])', f'"{source}', path.read_text())
        path.write_text(text.replace('"tokenizer": "unicode"', f'"tokenizer": "{tokenizer}"'))
    (directory / "dict.en.txt").rename(directory / f"dict.{source}.txt")
    write_decoding(directory, {(source, "xx"): Decoding({"mbr": 8}, keep="unknown")})
    install, command = re.search("```sh\n(.*)\n(.*)\n```", (directory / "README.md").read_text()).groups()
    packages = tmp_path / "packages"
    link_packages(shlex.split(install)[2:], packages)
    assert not (packages / "torch").exists() and not (packages / "fairseq").exists()

    sources = ["the dog sees a cat. A cat sees the dog.", "狗 sees 14 cats at example.com!"]
    (directory / "input.txt").write_text("\n".join(sources))
    run_command(sys.executable, "-S", command.removeprefix("python "), cwd=directory, env={"PYTHONPATH": str(packages)})
    assert read_file_lines(directory / "output.txt") == Translator(directory).translate(sources)
    assert "kano" in read_file_lines(directory / "output.txt")[0]
