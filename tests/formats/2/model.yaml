# What a run of format 2 means differently. Nothing here is real.
format: 1
title: Rates in continuous time (illustrative)
settings: {draws: 100, seed: 7, wtp: 20000, prevalence_grid: [0.1], wtp_grid: [20000]}

prevalence: beta(10, 90)

tests:
  Scan: {sensitivity: "beta(40, 10)", specificity: 0.9, cost: "uniform(lower=40, upper=60)"}

strategies:
  No testing: discharge
  Scan: Scan
  New scan: {rule: Scan, cost: 10, with: {Scan.sensitivity: "beta(42, 8)"}}

markov:
  course:
    cycles: 30
    states:
      acute: {cost: 2000, utility: 0.3, to: {chronic: {rate: 4}, dead: {rate: 0.5}, acute: rest}}
      chronic: {utility: 0.7, to: {dead: {rate: 0.2}, chronic: rest}}
      dead: {alive: false}

cohorts:
  early: {markov: course, start: chronic}
  late: {markov: course, start: acute}

outcomes:
  diseased:
    treat: {cohort: early}
    discharge: {cohort: late}
  healthy:
    treat: {cost: 500, cohort: none}
    discharge: {}
