# Lin, O'Mahony and van Rosmalen (2023), PharmacoEconomics Open 7:507. The cancer is hypothetical.
format: 1
title: When should people be screened?
settings:
  diseased: [hidden]
  wtp: [50000]
  discount: {costs: 0.05, qalys: 0.05}

states: {hidden: 0, well: rest}

# Shares of the birth cohort: at the start of each five years, or for each year of them.
lookups:
  band: {file: ages.csv, key: age, value: age, beyond: nearest}
  onset: {file: ages.csv, key: age, value: onset, beyond: nearest}
  onset_so_far: {file: ages.csv, key: age, value: onset_so_far, beyond: nearest}
  alive: {file: ages.csv, key: age, value: alive, beyond: nearest}
  dying: {file: ages.csv, key: age, value: dying, beyond: nearest}

parameters:
  years_hidden: 5
  cure_after_symptoms: 0.4
  cure_after_screen: 0.85
  u_hidden: 0.9
  u_after_symptoms: 0.5
  loss_of_treatment: -0.09
  into_band: age - band(age)
  # Survival ends at 100, where this rate would be infinite.
  r_other: dying(age) / max(alive(age) - dying(age) * into_band, 0.001)
  r_onset: onset(age) / (1 - onset_so_far(age) - onset(age) * into_band)
  r_symptoms: 1 / years_hidden

markov:
  cancer:
    start_age: 0
    cycles: 100
    states:
      well:
        utility: 0.999
        to: {dead: {rate: r_other}, hidden: {rate: r_onset}, well: rest}
      hidden:
        utility: u_hidden
        to:
          dead: {rate: r_other}
          survivor: {rate: r_symptoms * cure_after_symptoms, cost: 20000, qalys: loss_of_treatment}
          terminal: {rate: r_symptoms * (1 - cure_after_symptoms), cost: 20000, qalys: loss_of_treatment}
          hidden: rest
      # Those found by a screen wait in these two until symptoms would have come.
      found_cured:
        utility: u_hidden
        to: {dead: {rate: r_other}, survivor: {rate: r_symptoms}, found_cured: rest}
      found_uncured:
        utility: u_hidden
        to: {dead: {rate: r_other}, terminal: {rate: r_symptoms}, found_uncured: rest}
      survivor:
        utility: u_after_symptoms
        to: {dead: {rate: r_other}, survivor: rest}
      terminal:  # half a year on average, where the paper has just half a year
        utility: u_after_symptoms
        to: {dead: {rate: r_other}, died_of_cancer: {rate: 2}, terminal: rest}
      dead: {alive: false}
      died_of_cancer: {alive: false}

tests:
  Screen: {sensitivity: 0.95, specificity: 0.98, persistence: 0, cost: 100, qalys: -0.001}
  Follow_up: {sensitivity: 1, specificity: 1, persistence: 0, cost: 1000, qalys: -0.01}

pathways:
  screen:
    test: Screen
    negative: home
    positive:
      test: Follow_up
      negative: home
      positive: {chance: cure_after_screen, then: cure, else: treat_in_vain, cost: 10000, qalys: loss_of_treatment}

programmes:
  nothing: {markov: cancer}
  screening:
    markov: cancer
    tracks:
      routine: {pathway: screen, from: 45, to: 65, every: 10}
    actions:
      cure: {move: {hidden: found_cured}}
      treat_in_vain: {move: {hidden: found_uncured}}
      home: {}

strategies:
  No screening: {programme: nothing}
  "{first} to {last} every {interval}":
    for: schedules.csv
    with:
      screening.tracks.routine.from: first
      screening.tracks.routine.to: last
      screening.tracks.routine.every: interval
    programme: screening
