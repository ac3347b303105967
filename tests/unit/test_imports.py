"""The service's packages import each other in one direction only."""

import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import palate_service

ROOT = Path(palate_service.__file__).parent


def imported_names(path):
    """Imports count wherever they are: in functions, and under TYPE_CHECKING."""
    package = ".".join(path.relative_to(ROOT.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def import_graph():
    """What each top-level package or module of the service imports of the others."""
    graph = defaultdict(set)
    for path in ROOT.rglob("*.py"):
        importer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        names = [n for n in imported_names(path) if n.startswith(f"{ROOT.name}.")]
        graph[importer] |= {name.split(".")[1] for name in names} - {importer}
    return graph


def test_there_are_no_import_cycles():
    graph = import_graph()
    assert "settings" in graph["cli"]
    TopologicalSorter(graph).prepare()


def test_commands_that_rank_nothing_do_not_load_numpy():
    modules = "palate_service.client.status, palate_service.importing.importer"
    every_command = "from palate_service.cli.main import application; application()"
    code = f"import sys, {modules}; {every_command}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
