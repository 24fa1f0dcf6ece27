"""How much can these tests tell together?"""

from dxecon.errors import InputError
from dxecon.psa.results.combined_roc import combined_roc as combine
from dxecon.psa.run import Run
from dxecon.report.document import Document, Method
from dxecon.report.sections.base_case.screening import programmes_used

HEADINGS = {
    "c_likelihood_ratio": "Likelihood-ratio rule",
    "c_logistic": "Logistic combination",
    "c_if_independent": "Likelihood-ratio rule, if independent",
}


def combined_roc(document: Document, run: Run) -> None:
    structure = run.model.structure
    if len(structure.tests) < 2 or not structure.people.has_prevalence:
        return
    document.section("How much can these tests tell together?")
    try:
        result = combine(structure, run.evaluation.scope)
    except InputError as error:
        document.text(f"The tests were not combined. {error}")
        return
    document.csv("combinations", result.table)
    document.csv("combinations_roc", result.details["roc"])
    document.method(
        "Ranking people by the likelihood ratio of all their results gives the highest ROC "
        "curve that these tests allow, under the model's dependence. A logistic combination "
        "gives each result one weight, so it can fall short where tests depend on each other. "
        "Neither counts what the tests cost. Chances are means over draws, so accuracies that "
        "are uncertain together can part the first and last columns even for independent tests.",
        Method(
            "Each test is done once, in people as they are at the start: this says nothing of "
            "later rounds."
            if programmes_used(structure)
            else ""
        ),
        *result.notes,
    )
    document.table(
        "The c-index as tests are added, the most informative first.",
        result.table.rename(columns=HEADINGS),
        data=result.table,
    )
    document.figure("combinations", "ROC curves and c-indices as the tests are added.", result)
