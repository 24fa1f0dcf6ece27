# A hypothetical imaging test. Every figure is illustrative, and nothing is uncertain.
format: 1
title: How strictly should a scan be read?

about:
  assumptions:
    - The test, its meta-analysis, the costs and the QALYs are all illustrative.
    - Readers can be trained to work at a chosen point of the summary curve.

settings:
  wtp: 20000
  prevalence_grid: {from: 0.01, to: 0.3, points: 30}

evidence:
  review:
    summary:
      logit_sensitivity: 1.5
      logit_specificity: 2.0
      sd_sensitivity: 0.8
      sd_specificity: 1.2
      correlation: -0.5

parameters:
  qaly_gain: {value: 0.2, label: QALYs gained by finding a case early, source: Illustrative}
  c_false_alarm: {value: 500, label: Cost of a false positive, source: Illustrative}

prevalence: {value: 0.1, label: Prevalence}

tests:
  Scan: {evidence: review, cost: 40}

strategies:
  No scan: discharge
  Strict reading: {rule: Scan, with: {Scan.fpf: 0.05}}
  Average reading: Scan
  Lenient reading: {rule: Scan, with: {Scan.fpf: 0.2}}

outcomes:
  diseased:
    treat: {qalys: qaly_gain}
    discharge: {}
  healthy:
    treat: {cost: c_false_alarm}
    discharge: {}
