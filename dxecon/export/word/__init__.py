"""The Word report: the sections of the HTML report, in the order of a diagnostic assessment."""

from dxecon.export.word.assembly import report
from dxecon.export.word.package import as_docx
from dxecon.psa.run import PSA
from dxecon.store.runs.provenance import short_names_of


def docx(psa: PSA, stem: str, *, redact: bool) -> dict[str, bytes]:
    """The file, by its name. What rests on a confidential value is marked or, to redact, absent."""
    made = report(psa, redact=redact)
    made.blocks = short_names_of(psa).applied(made.blocks)
    return {f"{stem}.docx": as_docx(made)}
