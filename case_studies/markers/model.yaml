# The people are simulated, and the prevalence, costs and QALYs are illustrative.
format: 1
title: A cheap marker, a dear one, or both?

about:
  assumptions:
    - The cohort is simulated, and every other input is illustrative.

settings: {draws: 4000, wtp: 20000}

evidence:
  cohort: {people: simulated_people.csv, reference: outcome, diseased: Poor, id: id}

parameters:
  c_treatment: {value: "gamma(mean=1500, se=150)", label: Cost of treatment, source: Illustrative}
  q_gain: {value: "gamma(mean=0.35, se=0.05)", label: QALYs gained, source: Illustrative}

prevalence: {value: "beta(40, 160)", label: Prevalence, source: Illustrative}

tests:
  Protein: {evidence: cohort, test: protein, cutoff: 50, cost: 10}
  Triage: {evidence: cohort, test: protein, cutoffs: {low: 20, high: 100}, cost: 10}
  Kinase: {evidence: cohort, test: kinase, cutoff: 12, cost: 60}

strategies:
  No testing: discharge
  Protein alone: {rule: Protein}
  Either positive: {rule: Protein or Kinase}
  Grey zone: {test: Triage, below: discharge, between: {rule: Kinase}, above: treat}
  Both in everyone:
    {test: Triage, below: {rule: Kinase}, between: {rule: Kinase}, above: {rule: Kinase}}

outcomes:
  diseased:
    treat: {cost: c_treatment, qalys: q_gain}
    discharge: {}
  healthy:
    treat: {cost: c_treatment, qalys: -0.01}
    discharge: {}

research:
  studies:
    A larger cohort: {tests: [Triage, Kinase], sizes: [300, 1000, 3000]}
