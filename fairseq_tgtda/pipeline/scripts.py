"""Locates and starts the scripts of `recipes/`, in a checkout or an installed package."""

import os
import sys
import sysconfig
from pathlib import Path

from ..utils.processes import start_child_process

_PACKAGE = Path(__file__).resolve().parents[1]
RECIPES = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "recipes"


def list_recipes() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.sh"))


def build_recipe_command(name: str, *arguments: object) -> list[str]:
    return ["bash", str(RECIPES / f"{name}.sh"), *map(str, arguments)]


def build_environment(**variables: str) -> dict[str, str]:
    """Return this process's environment with `variables`, and with this Python's commands first on PATH."""
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", os.defpath)
    return {**os.environ, "PATH": path, "PYTHONUTF8": "1", **variables}


def run_recipe(name: str, *arguments: object) -> None:
    """Run the recipe `name`. If it fails, it has printed the cause, so exit with its status."""
    with start_child_process(build_recipe_command(name, *arguments), env=build_environment()) as process:
        if process.wait():
            sys.exit(process.returncode if process.returncode > 0 else 128 - process.returncode)
