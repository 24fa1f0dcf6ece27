"""Small models and tables for the app's tests. All of their figures are made up."""

import io
import zipfile

import numpy as np

OUTCOMES = """
outcomes:
  diseased: {treat: {qalys: 0.2}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
"""
TYPED = (
    """title: Two <b>tests</b>
settings: {draws: 200}
prevalence: beta(10, 90)  # a comment that must survive
parameters:
  price: {value: "gamma(mean=40, se=8)", label: Price, source: A tariff}
tests:
  A: {sensitivity: 0.8, specificity: 0.9, cost: price}
  B: {sensitivity: 0.6, specificity: 0.7, cost: 10}
  C: {sensitivity: 0.9, specificity: 0.6, cost: 5}
strategies:
  None: discharge
  Both: A and B
  Any: A or B or C"""
    + OUTCOMES
)
# Phi is stated, and a scenario makes the tests less alike, which leaves it less room.
WITH_SCENARIO = (
    TYPED.replace("  Any: A or B or C", "").replace("  C: {sens", "  # C: {sens")
    + """dependence:
  pair: {tests: [A, B], correlation: 0}
scenarios:
  Better A: {A.sensitivity: 0.98}
"""
)
FAMILY = (
    """settings: {draws: 200, wtp: 20000}
evidence:
  review:
    summary: {logit_sensitivity: 1.5, logit_specificity: 2, sd_sensitivity: 1, sd_specificity: 1}
prevalence: beta(10, 90)
tests:
  Scan: {evidence: review, cost: 40}
strategies:
  None: discharge
  "Scan at {f}":
    for: {f: [0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2, 0.22]}
    with: {Scan.fpf: f}
    rule: Scan"""
    + OUTCOMES
)


def three_tests():
    rows = ["study,test,tp,fp,fn,tn"]
    generator = np.random.default_rng(1)
    for test, sensitivity, specificity in (
        ("CT", 0.6, 0.9),
        ("LAG", 0.75, 0.8),
        ("MRI", 0.7, 0.95),
    ):
        for study in range(1, 6):
            tp, tn = generator.binomial([60, 200], [sensitivity, specificity])
            rows.append(f"Study {study},{test},{tp},{200 - tn},{60 - tp},{tn}")
    return "\n".join(rows)


def people():
    generator = np.random.default_rng(1)
    rows = ["name,outcome,protein,kinase"]
    for person in range(90):
        ill = person % 3 == 0
        protein, kinase = np.exp(generator.normal([2 + 1.5 * ill, 3 + ill], 0.8)).round(2)
        rows.append(f"Private person {person},{'Poor' if ill else 'Good'},{protein},{kinase}")
    return "\n".join(rows)


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()
