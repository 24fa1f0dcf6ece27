# Made up. Format 1 ran this; every_fault.run.nc is what it saved. It must never be made again.
format: 1
title: A model with every fault
settings: {draws: 60, wtp: 20000, prevalence_grid: [0.1], wtp_grid: [20000]}
parameters:
  risk: 0.1
  c_care: triangular(median=95, lower=60, upper=140)
prevalence: risk
markov:
  m:
    cycles: 30
    states:
      acute: {cost: 2000, utility: 0.3, to: {chronic: {rate: 4}, dead: {rate: 0.2}, acute: rest}}
      chronic: {cost: c_care, utility: 0.7, to: {dead: 0.2, chronic: rest}}
      dead: {alive: false}
cohorts:
  early: {markov: m, start: chronic}
  late: {markov: m, start: acute}
tests:
  Scan: {sensitivity: "beta(40, 10)", specificity: 0.8, cost: "uniform(lower=40, upper=60)"}
strategies:
  Old: Scan
  New: {rule: Scan, cost: 10, with: {Scan.sensitivity: "beta(42, 8)", risk: risk * 0.9}}
outcomes:
  diseased: {treat: {cohort: early}, discharge: {cohort: late}}
  healthy: {treat: {cost: 500, qalys: -0.001}, discharge: {cohort: early}}
scenarios:
  Commoner: {prevalence: 0.2}
  Half years: {m.cycle_years: 0.5, m.cycles: 60}
  Dearer: {Scan.cost: "uniform(lower=60, upper=80)"}
