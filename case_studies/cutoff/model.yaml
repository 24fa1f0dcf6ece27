# The studies are simulated, and the prevalence, costs and QALYs are illustrative.
format: 1
title: At what value should a marker count as positive?

about:
  assumptions:
    - The studies are simulated, and every other input is illustrative.

settings:
  acceptable_loss: 3        # pounds per person

evidence:
  review: {studies: simulated_studies.csv, model: cutoffs}

parameters:
  c_treatment: {value: "gamma(mean=550, se=60)", label: Cost of treatment, source: Illustrative}
  q_gain: {value: "gamma(mean=0.1575, se=0.03)", label: QALYs gained, source: Illustrative}

prevalence: {value: "beta(30, 170)", label: Prevalence, source: Illustrative}

tests:
  Marker: {evidence: review, cutoff: 25, cost: 15}

strategies:
  No testing: discharge
  "Marker at {c}":
    for: {c: [15, 25, 50]}
    with: {Marker.cutoff: c}
    rule: Marker

outcomes:
  diseased:
    treat: {cost: c_treatment, qalys: q_gain}
    discharge: {}
  healthy:
    treat: {cost: c_treatment, qalys: -0.005}
    discharge: {}
