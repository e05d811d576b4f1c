"""The docs against the product: option tables, flags in examples, and relative links."""

import argparse
import os
import re
import shlex
from collections import defaultdict
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from fairseq import models, options, registry, tasks
from fairseq.dataclass.utils import gen_parser_from_dataclass
from markdown_it import MarkdownIt
from support.commands import ROOT, run_tgtda

from fairseq_tgtda.cli.main import COMMANDS
from fairseq_tgtda.pipeline.scripts import list_recipes
from fairseq_tgtda.plugin import registry as plugin_registry  # noqa: F401

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FLAG = re.compile(r"(?<![\w-])(?:--[a-z][\w-]*|-[a-z]\b)")
WRAPPER_RECIPES = ("study", "backtranslation")  # they have parsers of their own
TGTDA_COMMANDS = [*COMMANDS, "run", *(f"recipe {name}" for name in WRAPPER_RECIPES)]
REGISTERED_CLASSES = [
    (name, registered_class)
    for classes in (
        tasks.TASK_REGISTRY,
        models.MODEL_REGISTRY,
        *(entry["registry"] for entry in registry.REGISTRIES.values()),
    )
    for name, registered_class in classes.items()
]
PLUGIN_CLASSES = {name: each for name, each in REGISTERED_CLASSES if each.__module__.startswith("fairseq_tgtda.")}
OTHER_FLAGS = {"--help", "--version", "-p"}  # argparse's own, and pytest's

parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@cache
def parse_page(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def list_inline_tokens(page):
    return [child for token in parse_page(page) for child in token.children or ()]


def get_text(inline_token):
    return "".join(child.content for child in inline_token.children)


def list_anchors(page):
    """Return the anchors that GitHub gives the headings of `page`. A repeated heading gets -1, -2 and so on."""
    anchors, counts = set(), defaultdict(int)
    for opening, heading in pairwise(parse_page(page)):
        if opening.type == "heading_open":
            slug = re.sub(r"[^\w\- ]", "", get_text(heading).lower()).replace(" ", "-")
            anchors.add(f"{slug}-{counts[slug]}" if counts[slug] else slug)
            counts[slug] += 1
    return anchors


def list_relative_links(page):
    """Return the target path and the anchor of each relative link or image in `page`."""
    urls = (token.attrs.get("href") or token.attrs.get("src") for token in list_inline_tokens(page))
    return [
        ((page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment))
        for url in map(urlsplit, filter(None, urls))
        if not url.scheme
    ]


def read_option_tables(page):
    """Return {name: {flag: row}} for each name in code font in a heading. A row maps column titles to cell texts."""
    tables, names, titles, cells = defaultdict(dict), [], [], []
    for token, next_token in pairwise(parse_page(page)):
        if token.type == "heading_open":
            names = [child.content for child in next_token.children if child.type == "code_inline"]
        elif token.type == "table_open":
            titles = []
        elif token.type in ("th_open", "td_open"):
            (titles if token.type == "th_open" else cells).append(get_text(next_token))
        elif token.type == "tr_close" and cells:
            row, cells = dict(zip(titles, cells, strict=True)), []
            for name in names:
                tables[name] |= dict.fromkeys(FLAG.findall(row.get("option", "")), row)
    return tables


@cache
def read_help_flags(command):
    """Return the flags that `tgtda COMMAND --help` lists."""
    help_text = run_tgtda(command, "--help", env={**os.environ, "PYTHON_COLORS": "0"}).stdout
    signatures = re.findall(r"^  (-\S+(?: \S+)*)", help_text, re.MULTILINE)
    return {flag for signature in signatures for flag in FLAG.findall(signature)} - {"-h", "--help"}


def list_own_flags(command):
    """Return the flags of `tgtda COMMAND`, without those that it shares with the command that its section cites."""
    if command == "recipe":
        flags = set().union(
            *(read_help_flags(f"recipe {name}") for name in list_recipes() if name not in WRAPPER_RECIPES)
        )
        return flags - (read_help_flags("prepare") - {"--out"})
    return read_help_flags(command) - (list_own_flags("recipe") if command == "run" else set())


def get_defaults(parser):
    return {flag: action.default for action in parser._actions for flag in action.option_strings}


def read_class_options(registered_class):
    """Return {flag: default} for the options that fairseq adds for a registered task, model, criterion or the like."""
    parser = argparse.ArgumentParser(add_help=False, conflict_handler="resolve")
    if hasattr(registered_class, "add_args"):
        registered_class.add_args(parser)
    elif config_class := getattr(registered_class, "__dataclass", None):
        gen_parser_from_dataclass(parser, config_class())
    return get_defaults(parser)


def read_plugin_options(name):
    """Return {flag: default} for the plugin's class `name`, without the options of a stock task that it extends."""
    plugin_class = PLUGIN_CLASSES[name]
    stock_tasks = [base for base in plugin_class.__bases__ if base in tasks.TASK_REGISTRY.values()]
    inherited = {flag for task in stock_tasks for flag in read_class_options(task)}
    return {flag: default for flag, default in read_class_options(plugin_class).items() if flag not in inherited}


@cache
def list_fairseq_flags():
    """Return the flags of fairseq's training and generation commands, with those of every registered class."""
    parsers = options.get_training_parser(), options.get_interactive_generation_parser()
    class_flags = (read_class_options(registered_class) for _, registered_class in REGISTERED_CLASSES)
    return set().union(*map(get_defaults, parsers), *class_flags)


@cache
def list_benchmark_flags():
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("benchmarks/*.py"))
    return set(re.findall(r'"(--[\w-]+)"', sources))


def list_accepted_flags(arguments):
    """Return the flags that the command line `arguments` may have, or None if it runs another project's program."""
    match arguments:
        case ["tgtda", "recipe", name, *_]:
            recipe_flags = list_own_flags("recipe") | read_help_flags("prepare") | list_fairseq_flags()
            return recipe_flags | read_help_flags(f"recipe {name}") | {"--help"}
        case ["tgtda", command, *_]:
            return read_help_flags(command) | {"--help"}
        case ["fairseq-train" | "fairseq-generate" | "fairseq-interactive", *_]:
            return list_fairseq_flags()
    return None


def list_shell_commands(page):
    """Return the arguments of each command in the shell blocks of `page`. A pipeline gives one for each stage."""
    blocks = (token.content for token in parse_page(page) if token.type == "fence" and token.info == "sh")
    lines = (line for block in blocks for line in block.replace("\\\n", " ").splitlines())
    return [shlex.split(stage, comments=True) for line in lines for stage in line.split(" | ")]


def format_default(default):
    if default is None or default is False:
        return "" if default is None else "off"
    return f"{default:g}" if isinstance(default, int | float) else default


@pytest.mark.parametrize("command", TGTDA_COMMANDS)
def test_the_option_table_of_a_command_lists_exactly_its_flags(command):
    documented = read_option_tables(ROOT / "docs/commands.md")[f"tgtda {command}"]
    assert documented and set(documented) == list_own_flags(command)


@pytest.mark.parametrize("name", PLUGIN_CLASSES)
def test_the_option_table_of_a_plugin_class_lists_exactly_its_flags_and_defaults(name):
    documented, actual = read_option_tables(ROOT / "docs/options.md")[name], read_plugin_options(name)
    assert set(documented) == set(actual)
    documented_defaults = {flag: row["default"] for flag, row in documented.items() if "default" in row}
    assert documented_defaults == {flag: format_default(actual[flag]) for flag in documented_defaults}


def test_no_option_table_belongs_to_an_unknown_command_or_class():
    assert set(read_option_tables(ROOT / "docs/commands.md")) == {f"tgtda {command}" for command in TGTDA_COMMANDS}
    assert set(read_option_tables(ROOT / "docs/options.md")) == set(filter(read_plugin_options, PLUGIN_CLASSES))


@parametrize_pages
def test_an_example_has_only_flags_that_its_command_accepts(page):
    for arguments in list_shell_commands(page):
        if (accepted := list_accepted_flags(arguments)) is not None:
            assert set(filter(FLAG.fullmatch, arguments)) - accepted == set(), shlex.join(arguments)


@parametrize_pages
def test_every_flag_in_the_text_exists(page):
    known = OTHER_FLAGS.union(list_fairseq_flags(), list_benchmark_flags(), *map(list_own_flags, TGTDA_COMMANDS))
    code_spans = (token.content for token in list_inline_tokens(page) if token.type == "code_inline")
    mentioned = {flag for span in code_spans if span.startswith(("-", "tgtda ")) for flag in FLAG.findall(span)}
    assert mentioned - known == set()


@parametrize_pages
def test_every_relative_link_and_anchor_resolves(page):
    broken_links = [
        f"{target}#{anchor}"
        for target, anchor in list_relative_links(page)
        if not (target.is_relative_to(ROOT) and target.exists()) or (anchor and anchor not in list_anchors(target))
    ]
    assert broken_links == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {target for target, _ in list_relative_links(readme)} == {readme}


def test_every_page_that_the_code_cites_exists():
    patterns = ("fairseq_tgtda/**/*.py", "benchmarks/*.py", "recipes/**/*.sh", "scripts/*.sh")
    sources = "".join(path.read_text(encoding="utf-8") for pattern in patterns for path in ROOT.glob(pattern))
    cited_pages = {ROOT / name for name in re.findall(r"docs/[\w-]+\.md", sources)}
    assert cited_pages and cited_pages - set(PAGES) == set()
