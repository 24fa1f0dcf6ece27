"""What does this study say of tests done in the same people?"""

from dxecon.report.document import Document
from dxecon.report.sections.fits.entry import FitReport
from dxecon.synthesis.models.joint.single import PairedFit


def summary(fit: PairedFit) -> str:
    return f"{fit.description}. Each figure is as observed."


def estimates(document: Document, fit: PairedFit, name: str, prevalences: list[float]) -> None:
    unrounded = fit.paired.accuracy, fit.paired.dependence, fit.paired.independence
    for (title, table), data in zip(fit.paired.printed_tables().items(), unrounded, strict=True):
        document.table(f"{title}.", table, data=data)
    document.text(*fit.paired.notes[len(fit.studies.notes) :])
    document.figure(
        f"paired_{name}",
        "Each test and rule as observed, and as multiplying the tests' own accuracies would give.",
        fit,
    )
    document.table("The people with each pattern of results.", fit.paired.counts, folded=True)


FITS = {"paired fit": FitReport(summary, estimates)}
