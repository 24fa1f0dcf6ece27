"""Rules of the design that import-linter and ruff cannot hold."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import dxecon

SOURCE = Path(dxecon.__file__).parent
# The step from a spec to a graph, and what says what was written.
KNOW_OF_WITH = ("spec", "graph", "decision")
WITH = {"replacements", "under_with", "before_withs", "with_targets", "under_each_with", "withs"}


def test_no_module_imports_itself_by_way_of_others():
    # Imports inside functions and for type checking count too.
    graph = grimp.build_graph("dxecon", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_analysis_report_or_export_applies_a_with_or_looks_for_one():
    found = [
        f"{path.relative_to(SOURCE)}:{node.lineno}"
        for path in SOURCE.rglob("*.py")
        if path.relative_to(SOURCE).parts[0] not in KNOW_OF_WITH
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if (isinstance(node, ast.Attribute) and node.attr in WITH)
        or (isinstance(node, ast.alias) and node.name in {*WITH, "Shadow"})
    ]
    assert found == []
