# model.yaml with a reference that can miss a cancer. Its prior, costs and QALYs are illustrative.
format: 1
title: Should a negative faecal immunochemical test be repeated, if the reference is imperfect?

about:
  population: Adults in primary care with symptoms that may be colorectal cancer
  assumptions:
    - Costs and QALYs are illustrative, and must not inform a real decision.
    - Everyone returns each kit, and everyone who is referred has a colonoscopy.

evidence:
  fit_study:
    studies: fit_repeat.csv
    model: latent-class
    reference: cancer                         # never wrongly positive,
    priors:
      cancer.sensitivity: beta(45, 5)         # but it misses about one cancer in ten
    same_accuracy: [fit1, fit2]
    dependent: [fit1, fit2]

parameters:
  c_kit: {value: 5, label: Cost of one FIT, source: Illustrative}
  c_colonoscopy:
    value: gamma(mean=450, se=45)
    label: Cost of a colonoscopy
    source: Illustrative
  c_late:
    value: gamma(mean=4000, se=800)
    label: Extra cost of a late diagnosis
    source: Illustrative
  q_early:
    value: gamma(mean=3, se=0.5)
    label: QALYs gained by an early diagnosis
    source: Illustrative

prevalence:
  value: fit_study.prevalence
  source: The latent class fit, which counts the cancers that the reference missed

tests:
  FIT1: {evidence: fit_study, test: fit1, cost: c_kit, label: First FIT}
  FIT2: {evidence: fit_study, test: fit2, cost: c_kit, label: Second FIT}

dependence:
  pair: {tests: [FIT1, FIT2], evidence: fit_study}

strategies:
  One FIT: FIT1
  Repeat if negative: FIT1 or FIT2
  Repeat if positive: FIT1 and FIT2

outcomes:
  diseased:
    treat: {cost: c_colonoscopy, qalys: q_early}
    discharge: {cost: c_late}
  healthy:
    treat: {cost: c_colonoscopy, qalys: -0.001}
    discharge: {}
