"""Derives, from this package's import statements, what `tgtda translate` needs to run a CTranslate2 export."""

import ast
import re
import sys
from collections.abc import Iterator
from importlib.metadata import distributions, packages_distributions
from importlib.util import resolve_name
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_PACKAGE = _PACKAGE_DIRECTORY.name
_ENTRY_MODULES = (f"{_PACKAGE}.cli.main", f"{_PACKAGE}.cli.translate")
_FAIRSEQ_ENGINE_IMPORTS = {"torch", "fairseq", "fairseq_cli", "omegaconf"}
_PRETRAINED_IMPORT = "tokenizers"


def _find_source(module: str) -> Path | None:
    """Return the file of this package's `module`, or None if that name is not a module."""
    path = _PACKAGE_DIRECTORY.parent.joinpath(*module.split("."))
    return next(filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py"))), None)


def _list_imported_names(node: ast.AST, package: str) -> list[str]:
    """Return the absolute names that `node`, a statement of a module in `package`, imports."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        return [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return []


def _iterate_imports(source: Path) -> Iterator[str]:
    """Yield all names that the file `source` may import, or none if it cannot be loaded without torch or fairseq."""
    package = ".".join(source.parent.relative_to(_PACKAGE_DIRECTORY.parent).parts)
    tree = ast.parse(source.read_bytes())
    eager_statements = (node for node in tree.body if not getattr(node, "is_lazy", False))
    eager_names = {name.partition(".")[0] for node in eager_statements for name in _list_imported_names(node, package)}
    if not eager_names & _FAIRSEQ_ENGINE_IMPORTS:
        yield package
        yield from (name for node in ast.walk(tree) for name in _list_imported_names(node, package))


def find_third_party_modules() -> set[str]:
    """Return the top-level third-party modules that translation may import, lazily or inside a function too."""
    visited: set[str] = set()
    pending = set(_ENTRY_MODULES)
    while pending:
        visited.add(name := pending.pop())
        if name.partition(".")[0] == _PACKAGE and (source := _find_source(name)):
            pending |= set(_iterate_imports(source)) - visited
    top_level_names = {name.partition(".")[0] for name in visited}
    return top_level_names - sys.stdlib_module_names - _FAIRSEQ_ENGINE_IMPORTS - {_PACKAGE, _PRETRAINED_IMPORT}


def _get_project_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def list_requirements(*, is_pretrained: bool = False) -> list[str]:
    """Return pip's arguments for those modules, with the version bounds and extras that this package declares.

    Only a model that `is_pretrained` needs the tokenizers library.
    """
    declared = [line for package in distributions(name="fairseq-tgtda") for line in package.requires or ()]
    specifiers = {_get_project_name(line): line.partition(";")[0].strip() for line in declared}
    providers = packages_distributions()
    modules = find_third_party_modules() | ({_PRETRAINED_IMPORT} if is_pretrained else set())
    names = {_get_project_name(providers.get(module, [module])[0]) for module in modules}
    return [specifiers.get(name, name) for name in sorted(names)]
