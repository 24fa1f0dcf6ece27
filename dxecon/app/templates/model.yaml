# Run this with:  dxecon run model.yaml
format: 1
title: Is the test worth using?

settings:
  wtp: 20000  # willingness to pay for a QALY
  currency: GBP
  draws: 10000
  seed: 1

evidence: {}

prevalence: {value: "beta(mean=0.1, se=0.015)", source: Illustrative}

# Wherever a number stands, so can a distribution or a formula.
parameters:
  c_treated:
    value: gamma(mean=2900, se=400)
    label: Cost of treating a true case
    source: Illustrative
  c_false_alarm:
    value: gamma(mean=400, se=60)
    label: Cost of a false positive
    source: Illustrative
  c_missed:
    value: 0
    label: Cost of a missed case
    source: Illustrative
  q_gained:
    value: gamma(mean=0.25, se=0.06)
    label: QALYs gained by treating a true case
    source: Illustrative
  q_lost:
    value: 0
    label: QALYs lost to a false positive
    source: Illustrative

# Tests are independent given the true state, unless `dependence` or their evidence joins them.
tests: {}

# A rule such as `A or B` runs from the left, and treats if it is true.
strategies:
  No testing: discharge
  Treat everyone: treat

# What follows each action in each true state, already discounted.
outcomes:
  diseased:
    treat: {cost: c_treated, qalys: q_gained}     # true positive
    discharge: {cost: c_missed}                   # false negative
  healthy:
    treat: {cost: c_false_alarm, qalys: -q_lost}  # false positive
    discharge: {}                                 # true negative
