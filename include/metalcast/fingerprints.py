"""Fingerprints of the code behind a cached result.

Code is hashed as its syntax tree without docstrings, so documentation and formatting change no key.
"""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from metalcast.arrays import compute_fingerprint

_PACKAGE_DIRECTORY = Path(__file__).parent
# These supply settings, which each key hashes by value, and connections, messages and progress.
_ALWAYS_EXCLUDED = ("settings", "settings_file", "home", "errors", "error_log", "progress")


@cache
def fingerprint_code(
    *roots: str, libraries: tuple[str, ...] = (), excluded: tuple[str, ...] = ()
) -> str:
    """Hash `roots`, every metalcast module that they import transitively, and library versions.

    Args:
        roots: Modules or whole packages, such as "forecasting.blend" or "models". A module that is
            imported by a string, not by an import statement, must lie within one of them.
        libraries: The distributions, besides NumPy, whose versions affect the result.
        excluded: Modules that are neither hashed nor searched for imports.
    """
    pending = [file for root in roots for file in _list_source_files(_get_module_path(root))]
    visited = set(map(_get_module_path, (*_ALWAYS_EXCLUDED, *excluded)))
    keys = []
    while pending:
        if (file := pending.pop()) not in visited:
            visited.add(file)
            key, imported_files = _parse_module(file)
            keys.append(key)
            pending += imported_files
    return compute_fingerprint(*sorted(keys), *map(_get_version, ("numpy", *libraries)))


@cache
def fingerprint_class(model: type) -> str:
    """Hash the top-level packages, other than metalcast, that define `model` and its bases.

    The packages of the bases are hashed as bytes, since a library can be too large to parse.
    """
    keys: list[str | bytes] = [model.__qualname__]
    package_names = dict.fromkeys(base.__module__.partition(".")[0] for base in model.__mro__)
    for index, module in enumerate(map(sys.modules.get, package_names)):
        paths = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
        for path in map(Path, filter(None, paths)):
            files = _list_source_files(path) if path != _PACKAGE_DIRECTORY else []
            keys += [file.read_bytes() if index else _parse_module(file)[0] for file in files]
    return compute_fingerprint(*keys)


@cache
def _get_module_path(name: str) -> Path:
    """Return the directory of the package `name`, or else the file of the module `name`."""
    path = _PACKAGE_DIRECTORY.joinpath(*name.split("."))
    return path if (path / "__init__.py").exists() else path.with_suffix(".py")


def _list_source_files(path: Path) -> list[Path]:
    return sorted(path.rglob("*.py")) if path.is_dir() else [path]


@cache
def _parse_module(file: Path) -> tuple[str, list[Path]]:
    """Return the hash of the syntax tree of `file`, and the metalcast files that it imports."""
    source = file.read_bytes()
    try:
        tree = ast.parse(source, optimize=2)  # Level 2 removes docstrings.
    except SyntaxError:
        # A plug-in's package can hold a template or a compiled module.
        return compute_fingerprint(source), []
    names = [name.partition(".") for name in _iter_imported_names(tree)]
    paths = [_get_module_path(name) for top, _, name in names if top == "metalcast" and name]
    files = [path / "__init__.py" if path.is_dir() else path for path in paths]
    return compute_fingerprint(ast.dump(tree)), list(filter(Path.exists, files))


def _iter_imported_names(node: ast.AST) -> Iterator[str]:
    """Yield each dotted name that can be an imported module, from nested statements too."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            yield from (f"{child.module}", *(f"{child.module}.{a.name}" for a in child.names))
        elif not isinstance(child, ast.expr):
            yield from _iter_imported_names(child)


@cache
def _get_version(library: str) -> str:
    with suppress(PackageNotFoundError):
        return version(library)
    return ""
