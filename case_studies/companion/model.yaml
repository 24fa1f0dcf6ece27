# Every figure is illustrative, and both tables are simulated.
format: 1
title: Which test should choose patients for a targeted cancer drug?
settings:
  diseased: [mutated]
  wtp: [30000, 50000]
  draws: 1000

states:
  mutated: {value: "beta(45, 255)", label: Share of tumours with the mutation}
  wild_type: rest

lookups:
  mortality: {file: simulated_life_table.csv, key: age, value: qx, beyond: nearest}
  # Its error is one hazard ratio, whose log has an SD of 1 / sqrt(events).
  trial:
    file: simulated_progression.csv
    key: months
    value: survival^trial_error
    label: Kaplan-Meier curve of progression on chemotherapy

parameters:
  trial_error: {value: "lognormal(meanlog=0, sdlog=0.07)", label: Error of the Kaplan-Meier curve}
  # Fits to the chemotherapy arm, in months, as flexsurv gives them in `res.t` and `vcov`.
  pfs:
    label: Fit of progression-free survival
    multinormal: {mean: {meanlog: 2.1, sdlog: -0.1}, sd: {meanlog: 0.06, sdlog: 0.05}, correlation: 0.1}
  os:
    label: Fit of overall survival
    multinormal:
      mean: {mu: 3.05, sigma: -0.2, Q: 0.45}
      covariance: [[0.006, -0.002, 0.009], [-0.002, 0.006, -0.008], [0.009, -0.008, 0.04]]
  hr_progression: {value: "lognormal(meanlog=-0.7, sdlog=0.13)", label: Hazard ratio of progression}
  hr_death: {value: "lognormal(meanlog=-0.45, sdlog=0.15)", label: Hazard ratio of death}
  hr_wrong: {value: "lognormal(meanlog=0.25, sdlog=0.12)", label: Hazard ratio on the wrong drug}
  other_deaths: -log(1 - mortality(age))

  c_targeted: {value: 15000, label: Yearly price of the targeted drug}
  c_chemo: {value: "gamma(mean=18000, se=1500)", label: Yearly cost of chemotherapy}
  c_stable: {value: "gamma(mean=3000, se=300)", label: Yearly care before progression}
  c_progressed: {value: "gamma(mean=9000, se=900)", label: Yearly care after progression}
  c_dying: {value: "gamma(mean=5500, se=600)", label: Care at the end of life}
  u_stable: {value: "beta(mean=0.76, se=0.02)", label: Utility before progression}
  u_progressed: {value: "beta(mean=0.56, se=0.04)", label: Utility after progression}

  # Six months of chemotherapy, unless a cohort says otherwise.
  drug: ifelse(time < 0.5, c_chemo, 0)

markov:
  cancer:
    label: Advanced cancer
    start_age: 65
    cycles: 240
    cycle_years: 1 / 12
    partition:
      progression_free:
        kaplan_meier: trial
        tail_from: 18
        survival: lognormal(meanlog=pfs.meanlog, sdlog=exp(pfs.sdlog))
        unit: months
        waning: {from: 3, to: 5}
        minimum_rate: other_deaths
      progressed:
        survival: gengamma(mu=os.mu, sigma=exp(os.sigma), Q=os.Q)
        unit: months
        waning: {from: 3, to: 5}
        minimum_rate: other_deaths
        cost: {end_of_life: c_dying}
    gives_way: earlier
    states:
      progression_free:
        label: Progression-free
        cost: {drugs: drug, care: c_stable}
        utility: u_stable
      progressed: {label: Progressed, cost: {care: c_progressed}, utility: u_progressed}
      dead: {label: Dead, alive: false}

cohorts:
  chemo: {label: Chemotherapy, markov: cancer, start: progression_free}
  matched:
    label: Targeted drug, with the mutation
    markov: cancer
    start: progression_free
    with:
      drug: c_targeted
      cancer.partition.progression_free.hazard_ratio: hr_progression
      cancer.partition.progressed.hazard_ratio: hr_death
  mismatched:
    label: Targeted drug, without it
    markov: cancer
    start: progression_free
    with:
      drug: c_targeted
      cancer.partition.progression_free.hazard_ratio: hr_wrong
      cancer.partition.progressed.hazard_ratio: hr_wrong

tests:
  Stain: {sensitivity: "beta(88, 12)", specificity: "beta(180, 20)", cost: 60}
  Sequencing: {sensitivity: "beta(97, 3)", specificity: "beta(198, 2)", cost: 450}

strategies:
  No testing: discharge
  Stain: Stain
  Sequencing: Sequencing

outcomes:
  mutated: {treat: {cohort: matched}, discharge: {cohort: chemo}}
  wild_type: {treat: {cohort: mismatched}, discharge: {cohort: chemo}}

scenarios:
  Weibull for overall survival:
    cancer.partition.progressed.survival: weibull(shape=1.4, scale=exp(os.mu + 0.15))
  The effect lasts:
    cancer.partition.progression_free.waning.from: 20
    cancer.partition.progression_free.waning.to: 20
    cancer.partition.progressed.waning.from: 20
    cancer.partition.progressed.waning.to: 20
  Overall survival gives way: {cancer.gives_way: later}
