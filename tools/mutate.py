"""Change a sign, bound or index in the numerical core, one at a time, and see that a test fails.

`python tools/mutate.py [--count 50] [--seed 1] [--only 3 17]` works on a copy of the checkout.
"""

import argparse
import ast
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
SECONDS = 300
# Modules, and the tests that should notice a fault in them, likeliest first.
CORE = {
    "decision/pathways/ledger decision/pathways/flow": "decision psa",
    "decision/testing/joint_results": "decision psa",
    "decision/testing/copula decision/testing/measures": "decision psa",
    "decision/testing/nested_cutoffs": "decision psa",
    "decision/testing/combination decision/testing/repeated_screen": "decision",
    "decision/testing/roc decision/testing/operating_points": "decision psa synthesis",
    "decision/markov/continuous decision/markov/exponential decision/markov/steps": (
        "faults/test_continuous_time.py"
    ),
    "decision/markov/engine decision/markov/state_values": "decision",
    "decision/markov/by_cycles decision/markov/hazards graph/life_tables": (
        "decision tables/test_life_tables.py"
    ),
    "graph/distributions/families graph/distributions/from_summaries": "graph decision",
    "graph/distributions/joint_inputs graph/population_average": (
        "graph synthesis/test_evidence.py decision"
    ),
    "psa/results/frontier psa/sensitivity/prevalence psa/operating_points/best_points": "psa",
    "psa/search/envelope psa/search/backward_induction": "psa",
    "psa/voi/evppi psa/voi/evsi psa/voi/regression": "psa/test_value_of_information.py",
    "synthesis/engines/quadrature/likelihood": "synthesis",
    "synthesis/engines/maximum_likelihood/mixed_model": "synthesis",
    "synthesis/models/bivariate/summaries synthesis/engines/samplers/diagnostics": "synthesis",
    "synthesis/data/two_by_two": "synthesis/test_synthesis_studies.py tables",
    "synthesis/models/joint/forms": "synthesis/joint",
    "synthesis/models/cutoffs/likelihood": "synthesis/cutoffs",
    "synthesis/models/latent_class/kernel": "-mslow synthesis/latent_class/test_classes_kernel.py",
    "synthesis/models/network/kernel": "synthesis/network",
}
OPPOSITE = {ast.Add: ast.Sub, ast.Lt: ast.GtE, ast.Gt: ast.LtE}
OPPOSITE |= {after: before for before, after in OPPOSITE.items()}
EXTREMES = {"minimum": "maximum", "maximum": "minimum", "min": "max", "max": "min"}


class Change(NamedTuple):
    path: Path
    node: ast.expr
    text: str
    tests: str


def changed(node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
    """The expression to replace at this node, if there is one, and its replacement."""
    match node:
        case ast.BinOp(left, op, right) if type(op) in OPPOSITE:
            yield node, f"({ast.unparse(ast.BinOp(left, OPPOSITE[type(op)](), right))})"
        case ast.UnaryOp(ast.USub(), operand) if not isinstance(operand, ast.Constant):
            yield node, f"({ast.unparse(operand)})"
        case ast.Compare(left, [op], right) if type(op) in OPPOSITE:
            yield node, ast.unparse(ast.Compare(left, [OPPOSITE[type(op)]()], right))
        case ast.Attribute(value, name) if name in EXTREMES:
            yield node, ast.unparse(ast.Attribute(value, EXTREMES[name]))
        case ast.Subscript(_, index):
            for part in index.elts if isinstance(index, ast.Tuple) else [index]:
                if isinstance(part, ast.Constant) and type(part.value) is int:
                    yield part, str(abs(part.value - 1))


def arithmetic(node: ast.AST) -> Iterator[ast.AST]:
    """Every node below this one, but for those of messages."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.Raise | ast.JoinedStr):
            yield child
            yield from arithmetic(child)


def chosen(count: int, seed: int) -> list[Change]:
    """Each module in turn gives one place, at random."""
    rng, places = random.Random(seed), []
    for modules, tests in CORE.items():
        for path in (Path("dxecon", f"{module}.py") for module in modules.split()):
            nodes = arithmetic(ast.parse((ROOT / path).read_text("utf-8")))
            found = [Change(path, *each, tests) for node in nodes for each in changed(node)]
            rng.shuffle(found)
            places += [(turn + rng.random(), change) for turn, change in enumerate(found)]
    return [change for _, change in sorted(places, key=lambda place: place[0])[:count]]


def first_failure(change: Change, copy: Path) -> str:
    """The first test that fails with this change, or nothing."""
    original, node = (copy / change.path).read_bytes(), change.node
    lines = original.splitlines(keepends=True)
    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
    end = sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
    (copy / change.path).write_bytes(original[:start] + change.text.encode() + original[end:])
    command = [sys.executable, "-m", "pytest", "-qx", "--tb=no"]
    command += [name if name[0] == "-" else f"tests/{name}" for name in change.tests.split()]
    # Compiled copies are judged by a file's size and its time in seconds, which may not change.
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    try:
        done = subprocess.run(
            command, cwd=copy, env=environment, capture_output=True, text=True, timeout=SECONDS
        )
    finally:
        (copy / change.path).write_bytes(original)
    failed = (line for line in done.stdout.splitlines() if line.startswith(("FAILED", "ERROR")))
    return next(failed, "").partition(" - ")[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the changes to make")
    options, unnoticed = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "checkout")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "site"))
        if (shared := ROOT.parent / "shared").is_dir():
            shutil.copytree(shared, Path(folder, "shared"))
        for number, change in enumerate(chosen(options.count, options.seed), 1):
            if options.only and number not in options.only:
                continue
            try:
                failure = first_failure(change, copy)
            except subprocess.TimeoutExpired:
                failure = "The tests did not end"
            unnoticed += not failure
            place = f"{change.path.as_posix()}:{change.node.lineno}"
            print(f"{number}. {place}: {ast.unparse(change.node)} -> {change.text}")
            print(f"    {failure or 'UNNOTICED'}", flush=True)
    return int(unnoticed > 0)


if __name__ == "__main__":
    sys.exit(main())
