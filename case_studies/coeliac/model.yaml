# Every number is illustrative. They are in inputs.xlsx, a row for each.
format: 1
title: Coeliac disease in adults with symptoms (illustrative)
about:
  population: Adults with symptoms that suggest coeliac disease
  setting: Primary care
  assumptions:
    - All inputs are illustrative, and the life table and the norms of utility are simulated.
    - Biopsy is never wrong, and nobody refuses it. A missed case is found by biopsy, after a fixed delay.

inputs: inputs.xlsx

settings:
  draws: 500
  per: 1000
  price_year: 2023/24
  price_index: inputs.xlsx#Prices
  perspectives:
    NHS: {without: [travel, food, work]}
    Societal: all
  severity: {general_population: well}

parameters:
  c_lab: c_assay + annuity(c_analyser, analyser_years) / assays_a_year

traits:
  sex: {male: p_male, female: rest}

lookups:
  mortality: {life_table: inputs.xlsx#Deaths, sex: {by: sex}, beyond: nearest}
  norm: {file: inputs.xlsx#Norms, key: Age, value: {by: sex, male: Men, female: Women}}

tests:                                    # their accuracy is in the workbook
  TTG: {label: tTG, cost: {tests: c_lab, travel: c_trip}}
  EMA: {cost: {tests: c_ema}}
  Biopsy:
    sensitivity: 1
    specificity: 1
    cost: {tests: c_biopsy, travel: 2 * c_trip, work: c_day_off}

dependence:
  antibodies: {tests: [TTG, EMA], odds_ratio: {diseased: 6, healthy: 3}}

pathways:
  decide: {probability_at_least: sure_enough, then: treat, else: Biopsy}

strategies:
  No testing: discharge
  tTG alone: TTG
  tTG then biopsy: TTG and Biopsy
  tTG and EMA, biopsy unless sure:
    rule: TTG
    positive: {test: EMA, positive: decide, negative: decide}

markov:
  life:
    cycles: 70
    start_age: {between_people: {35: p_young, 55: rest}}
    states:
      no_fracture:
        cost: {care: c_care, food: on_diet * c_food, work: days_off * c_day_off}
        utility: norm(age) * u_coeliac
        to:
          fracture: {rate: r_fracture, hazard_ratio: hr, cost: {care: c_fracture}}
          dead: {rate: -log(1 - mortality(age))}
          no_fracture: rest
      fracture:
        cost: {care: c_care, food: on_diet * c_food, work: days_off * c_day_off}
        utility: norm(age) * u_coeliac * u_fracture
        to:
          dead: {rate: -log(1 - mortality(age)), hazard_ratio: hr_death}
          fracture: rest
      dead: {alive: false}

cohorts:                                  # the workbook's values are those of untreated people
  untreated: {markov: life, start: no_fracture}
  strict:
    markov: life
    start: no_fracture
    with: {on_diet: 1, u_coeliac: u_diet, hr: 1, days_off: 0}
  lapsing:
    markov: life
    start: no_fracture
    with: {on_diet: 0.5, u_coeliac: (u_coeliac + u_diet) / 2}
  well:
    markov: life
    start: no_fracture
    with: {c_care: 0, u_coeliac: 1, hr: 1, days_off: 0}

outcomes:
  diseased:
    treat: {cohort: {strict: p_strict, lapsing: rest}}
    discharge:
      cohort: untreated
      found: {after: delay, then: {action: treat, cost: {tests: c_biopsy}}}
  healthy:                                # against what they would have had anyway
    treat: {cost: {food: c_needless_diet}, qalys: -q_needless_diet}
    discharge: {}

counts:
  biopsies: {test: Biopsy, label: biopsies at first testing}

scenarios:
  Found after two years: {delay: 2}
  Discounted at 1.5%: {discount.costs: 0.015, discount.qalys: 0.015}
  Biopsy unless 99% sure: {sure_enough: 0.99}
