# Alarid-Escudero, Schrag and Kuntz (2022), Value in Health 25:409. Costs are in 2020 US dollars.
format: 1
title: Should stage II colon cancers be tested for CDX2?
settings:
  currency: USD
  diseased: [lacks_cdx2]
  wtp: [100000, 50000]
  draws: 4000
  # The paper's 3% a year is 0.25% a month.
  discount: {costs: 1.0025^12 - 1, qalys: 1.0025^12 - 1}

states:
  lacks_cdx2: {value: "beta(48, 621)", label: Share of cancers that lack CDX2}
  has_cdx2: rest

lookups:
  mortality: {file: mortality.csv, key: age, value: rate, beyond: nearest, label: Yearly rate of other deaths}

parameters:
  # The priors of the four that are calibrated.
  r_die:
    value: lognormal(meanlog=-3.06827, sdlog=0.11428)
    label: Monthly rate of death from metastatic cancer
  r_recur:
    value: lognormal(meanlog=-5.20716, sdlog=0.85030)
    label: Monthly rate of recurrence with CDX2
  hr:
    value: lognormal(meanlog=1.00462, sdlog=0.27360)
    label: Hazard ratio of recurrence without CDX2
  p_mets:
    value: logitnormal(meanlogit=3.39617, sdlogit=0.59947)
    label: Share of recurrences that are metastatic

  hr_chemo:
    value: lognormal(mean=0.82, se=0.086)
    label: Hazard ratio of recurrence with chemotherapy
    source: The QUASAR trial, with a 99% interval of 0.63 to 1.08

  u_well: {value: "beta(mean=0.74, se=0.023)", label: Utility with no recurrence}
  u_chemo: {value: "beta(mean=0.67, se=0.026)", label: Utility during chemotherapy}
  u_metastatic: {value: "beta(mean=0.25, se=0.028)", label: Utility with metastatic cancer}

  # In dollars of 2004, which are inflated by 1.8% a year.
  since_2004: 1.018^16
  c_first_year: {value: "gamma(mean=30333, se=339)", label: Cost of the first year}
  c_later_year: {value: "gamma(mean=1722, se=79)", label: Cost of each later year}
  c_metastatic: {value: "gamma(mean=7629, se=437)", label: Yearly cost of metastatic cancer}
  c_cancer_death: {value: "gamma(mean=41500, se=705)", label: Cost of a death from cancer}
  c_other_death: {value: "gamma(mean=8969, se=755)", label: Cost of another death}

  # In dollars of 2018.
  since_2018: 1.018^2
  c_test: {value: "gamma(mean=112, se=22)", label: Cost of the test}
  c_drugs: {value: "gamma(mean=1576, se=161)", label: Cost of chemotherapy}
  c_infusions: {value: "gamma(mean=315, se=32)", label: Cost of giving chemotherapy}

  # Each cohort sets these two.
  recurrence: r_recur
  months_of_chemo: 0
  p_other: probability(mortality(age), 1 / 12)

markov:
  cancer:
    label: Stage II colon cancer
    start_age: 65
    cycles: 420
    cycle_years: 1 / 12
    counting: time_points
    states:
      no_recurrence:
        label: No recurrence
        cost: since_2004 * ifelse(time < 1, c_first_year, c_later_year)
        utility: ifelse(time < months_of_chemo / 12, u_chemo, u_well)
        to:
          other_death: {probability: p_other, cost: since_2004 * c_other_death}
          metastatic: (1 - p_other) * (1 - exp(-recurrence)) * p_mets
          no_recurrence: rest
      metastatic:
        label: Metastatic
        cost: since_2004 * c_metastatic
        utility: u_metastatic
        to:
          other_death: {rate: mortality(age), cost: since_2004 * c_other_death}
          cancer_death: {rate: 12 * r_die, cost: since_2004 * c_cancer_death}
          metastatic: rest
      other_death: {label: Dead of other causes, alive: false}
      cancer_death: {label: Dead of cancer, alive: false}

cohorts:
  usual: {label: With CDX2, markov: cancer, start: no_recurrence}
  lacking:
    label: Without CDX2
    markov: cancer
    start: no_recurrence
    with: {recurrence: r_recur * hr}
  treated:
    label: Without CDX2, given chemotherapy
    markov: cancer
    start: no_recurrence
    with: {recurrence: r_recur * hr * hr_chemo, months_of_chemo: 6}

# Survival at five years without chemotherapy. Each error is sqrt(p (1 - p) / n).
calibration:
  parameters: [r_die, r_recur, hr, p_mets]
  targets:
    Free of disease, without CDX2:
      value: share_in(lacking.no_recurrence, 5) + share_in(lacking.other_death, 5)
      observed: 0.51
      se: sqrt(0.51 * 0.49 / 6)
    Free of disease, with CDX2:
      value: share_in(usual.no_recurrence, 5) + share_in(usual.other_death, 5)
      observed: 0.80
      se: sqrt(0.80 * 0.20 / 64)
    Alive, without CDX2:
      value: share_in(lacking.no_recurrence, 5) + share_in(lacking.metastatic, 5)
      observed: 0.40
      se: sqrt(0.40 * 0.60 / 6)
    Alive, with CDX2:
      value: share_in(usual.no_recurrence, 5) + share_in(usual.metastatic, 5)
      observed: 0.70
      se: sqrt(0.70 * 0.30 / 70)
    Not dead of cancer, without CDX2:
      value: 1 - share_in(lacking.cancer_death, 5)
      observed: 0.66
      se: sqrt(0.66 * 0.34 / 66)
    Not dead of cancer, with CDX2:
      value: 1 - share_in(usual.cancer_death, 5)
      observed: 0.89
      se: sqrt(0.89 * 0.11 / 89)

tests:
  CDX2: {label: CDX2 staining, sensitivity: 1, specificity: 1, cost: since_2018 * c_test}

strategies:
  No testing: discharge
  Test and treat: CDX2

outcomes:
  lacks_cdx2:
    treat: {cohort: treated, cost: since_2018 * (c_drugs + c_infusions)}
    discharge: {cohort: lacking}
  has_cdx2:
    # Nobody is here while the test is perfect. Chemotherapy would do them no good.
    treat: {cohort: usual, cost: since_2018 * (c_drugs + c_infusions), qalys: (u_chemo - u_well) / 2}
    discharge: {cohort: usual}

scenarios:
  The authors' posterior means:
    r_die: 0.0465439714
    r_recur: 0.0042254675
    hr: 3.0901536382
    p_mets: 0.9614193067

# 101,000 new colon cancers a year, of which a third are at stage II.
research:
  people_per_year: 33330
  years: 10
  groups:
    Utilities: [u_well, u_chemo, u_metastatic]
