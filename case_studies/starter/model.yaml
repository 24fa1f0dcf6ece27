# Run this with:  dxecon run model.yaml
# The studies are simulated and every cost and QALY is illustrative. Replace them with your own.
format: 1
title: Should we offer the new test? (simulated studies, illustrative costs)

settings:
  wtp: [20000, 30000]     # willingness to pay for a QALY; the first leads the report
  draws: 10000
  seed: 1

evidence:
  review:
    studies: studies.csv  # a row for each study: study, tp, fp, fn, tn
    # target: predictive  # one new setting, in place of the summary point

# Wherever a number can stand, so can a distribution or a formula.
parameters:
  c_work_up:
    value: gamma(mean=400, se=60)
    label: Cost of following up a positive result
    source: Illustrative
  c_treatment: {value: "gamma(mean=2500, se=400)", label: Cost of treatment}
  qaly_gain: {value: "gamma(mean=0.25, se=0.06)", label: QALYs gained by treatment}

prevalence: beta(mean=0.1, se=0.015)

tests:
  NewTest:
    evidence: review      # or fixed values: sensitivity: 0.9 and specificity: 0.8
    cost: 45
    # fpf: 0.1            # a point on the summary curve: 1 - specificity

# A strategy is an action, or a rule that treats if it is true. The first is the comparator.
strategies:
  No testing: discharge
  Test everyone: NewTest
  Work up everyone: treat

# What follows each action in each true state, already discounted.
outcomes:
  diseased:
    treat: {cost: c_work_up + c_treatment, qalys: qaly_gain}  # true positive
    discharge: {}                                             # false negative
  healthy:
    treat: {cost: c_work_up}                                  # false positive
    discharge: {}                                             # true negative
