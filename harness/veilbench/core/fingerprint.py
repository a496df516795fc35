"""The part of a trial's key that stands for code.

A built-in class counts by its declared revision. Any other counts by a hash of its source, in which comments,
docstrings, layout and file names play no part.
"""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from veilbench.core.errors import CampaignError
from veilbench.core.registry import Component
from veilbench.core.revisions import revision_of

PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})
_LIBRARIES = {"veilbench", "pydantic", *sys.stdlib_module_names}
"""Packages whose code is not hashed. For veilbench itself, the key holds `NUMERICS` instead."""


class PluginLoader(SourceFileLoader):
    """Loads plugin files from source, never from cached bytecode.

    Python checks that cache by size and whole seconds only, so it can miss an edit that changes a trial's key.
    """

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _is_prose(statement: ast.stmt, parent: ast.AST) -> bool:
    """Whether a statement cannot affect any number: a docstring, a `pass`, or a method's citation."""
    if isinstance(statement, ast.Assign) and isinstance(parent, ast.ClassDef):
        return list(map(ast.unparse, statement.targets)) == ["citation"]
    return isinstance(statement, ast.Pass) or (
        isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    )


@lru_cache(maxsize=256)
def _syntax(source: bytes) -> tuple[ast.Module, str]:
    """The source's syntax tree without its docstrings, and a hash of that tree."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], []), ""  # importing the file reports this, with its line
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_prose(statement, node)]
    return tree, hashlib.sha256(ast.unparse(tree).encode()).hexdigest()


def _imports(path: Path, root: Path) -> Iterator[Path]:
    """For each import in a file, the path (without a suffix) that the module would have under `root`."""
    for node in ast.walk(_syntax(path.read_bytes())[0]):
        if isinstance(node, ast.Import):
            yield from (root.joinpath(*alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(path.parents):
            module = (path.parents[node.level - 1] if node.level else root).joinpath(*(node.module or "").split("."))
            for alias in node.names:
                yield module / alias.name if _module_file(module / alias.name) else module


def _module_file(stem: Path) -> Path | None:
    return next((file for file in (stem / "__init__.py", stem.parent / f"{stem.name}.py") if file.is_file()), None)


def imported_files(path: Path, root: Path, package: str | None = None) -> list[Path]:
    """The file `path`, and every file under `root` that it imports, directly or indirectly.

    Within an installed `package`, the search stays inside it, and passes over the `__init__` files of the packages on
    the way, which usually import every method.
    """
    inside = root / package if package else root
    found = [path]
    for file in found:
        for stem in _imports(file, root):
            for each in (stem,) if package else (stem, *stem.parents):
                if not each.is_relative_to(inside) or each == root:
                    continue
                module = _module_file(each)
                if module and module not in found and each.relative_to(root).parts[0] not in _LIBRARIES:
                    found.append(module)
    return found


def foreign_imports(path: Path, root: Path) -> set[str]:
    """The top-level modules that a file imports, except `_LIBRARIES` and those under `root`."""
    tops = {stem.relative_to(root).parts[0] for stem in _imports(path, root) if root in stem.parents}
    return {top for top in tops - _LIBRARIES if not _module_file(root / top) and not (root / top).is_dir()}


def _module_files(module: str) -> list[Path]:
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or not Path(file).is_file():
        raise CampaignError(
            f"a class from {module} has no source file, so veilbench cannot tell when it changes. Save it as a .py"
            " file, and name that under `plugins`"
        )
    path, top = Path(file).resolve(), module.partition(".")[0]
    depth = module.count(".") + (path.name == "__init__.py")
    root = path.parents[depth]
    in_bundle = isinstance(getattr(sys.modules[module], "__loader__", None), PluginLoader)
    installed = not in_bundle and (depth or root.name in PACKAGE_FOLDERS)
    return imported_files(path, root, top if installed else None)


def _classes(components: Iterable[Component]) -> set[type]:
    return {cls for component in components for cls in type(component).__mro__}


def modules_behind(*components: Component) -> set[str]:
    """The plugin modules that define or register the components' classes and their bases."""
    modules = set()
    for cls in _classes(components):
        names = {cls.__module__, vars(cls).get("registered_in") or cls.__module__}
        modules |= names - {cls.__module__} if revision_of(cls) else names
    return {name for name in modules if name.partition(".")[0] not in _LIBRARIES}


def fingerprint(*components: Component) -> str:
    """A hash of the components' code: built-in classes' revisions, and plugin files with all that they import."""
    files = {file for module in modules_behind(*components) for file in _module_files(module)}
    hashes = [_syntax(file.read_bytes())[1] for file in files]
    declared = {part for revision in map(revision_of, _classes(components)) if revision for part in revision.key_parts}
    return hashlib.sha256("".join(sorted([*hashes, *declared.difference(hashes)])).encode()).hexdigest()[:20]
