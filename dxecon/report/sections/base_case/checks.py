"""The black-box checks, each with its result and figures."""

from dxecon.psa.checks import overall
from dxecon.psa.run import Run
from dxecon.report.document import Document, Method


def checks(document: Document, run: Run) -> None:
    result = run.checks()
    document.section("Checks of the model")
    document.text(
        overall(result),
        Method(
            "Each changes the inputs in a way whose effect is known, and looks for that effect. "
            "Checks 1 to 12 follow TECH-VER (Buyukkaramikli et al. 2019). They test the base "
            "case's arithmetic, not whether its inputs and structure are true."
        ),
        *result.notes,
    )
    document.table(f"{result.title}.", result.table)
    document.csv("checks", result.table)
