# The stool test's persistence rests on the Oxford FIT study. The targets are simulated, and every
# other figure is illustrative.
format: 1
title: From what age, and how often, should people have a stool test?

about:
  population: People aged 50 with no diagnosis of colorectal cancer
  assumptions:
    - The natural history, accuracy, uptake, costs and utilities are illustrative, and must not inform a real decision.
    - The natural history is calibrated to a simulated registry of people who were never screened.
    - Persistence starts from repeat samples of people with symptoms. Rounds years apart are likely to be less alike, so only a share of that correlation is taken to last.
    - There are no adenomas, so screening finds cancers earlier and prevents none.

settings:
  diseased: [local, regional, distant]
  draws: 200

evidence:
  fit_study: {patterns: fit_repeat.csv, reference: cancer}

# Undiagnosed cancer at 50, by stage.
states: {local: 0.0012, regional: 0.0004, distant: 0.0001, well: rest}

traits:
  habit: {stays_away: 0.25, takes_part: rest}
  risk: {raised: 0.2, usual: rest}

parameters:
  p_return: {value: "beta(mean=0.85, se=0.03)", label: Kits returned by those who take part, source: Illustrative}
  uptake: {by: habit, stays_away: 0, takes_part: p_return}
  relative_risk: {by: risk, raised: 3, usual: 0.5}
  # The next five are priors, which are calibrated below.
  onset_at_50: {value: "lognormal(lower=0.0002, upper=0.002)", label: Rate of onset at 50, source: Illustrative}
  onset_growth: {value: "normal(0.06, 0.03)", label: Rise in log onset for a year of age, source: Illustrative}
  r_local_spreads: {value: "lognormal(lower=0.15, upper=0.6)", label: Rate of spread of local cancer, source: Illustrative}
  r_regional_spreads: {value: "lognormal(lower=0.2, upper=1.2)", label: Rate of spread of regional cancer, source: Illustrative}
  r_local_symptoms: {value: "lognormal(lower=0.08, upper=0.35)", label: Rate of symptoms from local cancer, source: Illustrative}
  r_regional_symptoms: {value: 0.6, label: Rate of symptoms from regional cancer, source: Illustrative}
  r_distant_symptoms: {value: 2, label: Rate of symptoms from distant cancer, source: Illustrative}
  r_local_death: {value: 0.01, label: Rate of death from treated local cancer, source: Illustrative}
  r_regional_death: {value: 0.07, label: Rate of death from treated regional cancer, source: Illustrative}
  r_distant_death: {value: 0.4, label: Rate of death from treated distant cancer, source: Illustrative}
  c_local: {value: "gamma(mean=12000, se=1500)", label: Cost of treating local cancer, source: Illustrative}
  c_regional: {value: "gamma(mean=22000, se=2500)", label: Cost of treating regional cancer, source: Illustrative}
  c_distant: {value: "gamma(mean=28000, se=3000)", label: Cost of treating distant cancer, source: Illustrative}
  u_well: 0.85 - 0.004 * (age - 50)
  r_onset: relative_risk * onset_at_50 * exp(onset_growth * (age - 50))
  r_other: 0.003 * exp(0.1 * (age - 50))
  cases_local: entering(nothing.treated_local, 0, 35)          # diagnosed from 50 to 85
  cases_regional: entering(nothing.treated_regional, 0, 35)
  cases_distant: entering(nothing.treated_distant, 0, 35)

markov:
  cancer:
    start_age: 50
    cycles: 55
    states:
      well:
        utility: u_well
        to: {died_otherwise: {rate: r_other}, local: {rate: r_onset}, well: rest}
      local:
        utility: u_well
        to:
          died_otherwise: {rate: r_other}
          regional: {rate: r_local_spreads}
          treated_local: {rate: r_local_symptoms, cost: c_local}
          local: rest
      regional:
        utility: u_well
        to:
          died_otherwise: {rate: r_other}
          distant: {rate: r_regional_spreads}
          treated_regional: {rate: r_regional_symptoms, cost: c_regional}
          regional: rest
      distant:
        utility: 0.9 * u_well
        to:
          died_otherwise: {rate: r_other}
          treated_distant: {rate: r_distant_symptoms, cost: c_distant}
          distant: rest
      treated_local:
        utility: 0.97 * u_well
        to: {died_otherwise: {rate: r_other}, died_of_cancer: {rate: r_local_death}, treated_local: rest}
      treated_regional:
        utility: 0.9 * u_well
        to: {died_otherwise: {rate: r_other}, died_of_cancer: {rate: r_regional_death}, treated_regional: rest}
      treated_distant:
        utility: 0.7 * u_well
        to: {died_otherwise: {rate: r_other}, died_of_cancer: {rate: r_distant_death}, treated_distant: rest}
      died_otherwise: {alive: false}
      died_of_cancer: {alive: false}

tests:
  FIT:
    cost: 6
    sensitivity: {by: state, local: 0.6, regional: 0.8, distant: 0.85}
    specificity: beta(mean=0.97, se=0.004)
    persistence:
      evidence: fit_study
      lasting: {value: 0.7, label: Share of the study's correlation that lasts, source: Illustrative}
  Colonoscopy: {cost: 650, qalys: -0.002, sensitivity: 0.95, specificity: 1, persistence: 0}

pathways:
  invitation:
    cost: 2
    chance: uptake
    then:
      test: FIT
      positive: {test: Colonoscopy, positive: treat, negative: recall}
      negative: routine_recall
    else: absent

programmes:
  nothing: {markov: cancer}
  stool:
    markov: cancer
    tracks:
      routine: {pathway: invitation, from: 60, to: 74, every: 2}
      early: {pathway: invitation, to: 74, every: 1}   # after a positive that colonoscopy did not explain
    actions:
      treat:
        move: {local: treated_local, regional: treated_regional, distant: treated_distant}
        cost: {by: state, local: c_local, regional: c_regional, distant: c_distant, well: 0}
      recall: {track: early}
      routine_recall: {track: routine}
      absent: {}
  # The round that was observed, for a target below. It stays at 60 whatever schedule is tried.
  pilot:
    markov: cancer
    tracks:
      once: {pathway: invitation, ages: [60]}
    actions: {treat: {}, recall: {}, routine_recall: {}, absent: {}}

calibration:
  parameters: [onset_at_50, onset_growth, r_local_spreads, r_regional_spreads, r_local_symptoms]
  targets:
    "Cases in the five years from {from_age}":
      for: incidence.csv
      value: >
        person_years * (
          entering(nothing.treated_local, from_age - 50, from_age - 45)
          + entering(nothing.treated_regional, from_age - 50, from_age - 45)
          + entering(nothing.treated_distant, from_age - 50, from_age - 45)
        ) / (
          5 - years_in(nothing.died_otherwise, from_age - 50, from_age - 45)
          - years_in(nothing.died_of_cancer, from_age - 50, from_age - 45)
        )
      events: cases
      source: Simulated
    # Three stages are two proportions: of all cases, and then of the rest.
    Local, of all cases:
      value: cases_local / (cases_local + cases_regional + cases_distant)
      events: 572
      of: 1500
      source: Simulated
    Regional, of the others:
      value: cases_regional / (cases_regional + cases_distant)
      events: 530
      of: 928
      source: Simulated
    Found in a first round at 60:
      value: count_of(pilot.treat, 10, 11) / count_of(pilot.FIT, 10, 11)
      events: 63
      of: 40000
      use: validation
      source: Simulated

strategies:
  No screening: {programme: nothing}
  "From {first} every {interval}":
    for: {first: [50, 60], interval: [1, 2, 3]}
    with: {stool.tracks.routine.from: first, stool.tracks.routine.every: interval}
    programme: stool
  # The accuracy above is at a cut-off of 20. A higher one lowers the odds of every positive result.
  "From 50 every 2 at {c}":
    for: {c: [40, 80]}
    with:
      stool.tracks.routine.from: 50
      stool.tracks.routine.every: 2
      FIT.sensitivity.local: expit(logit(FIT.sensitivity.local) - 0.6 * log(c / 20))
      FIT.sensitivity.regional: expit(logit(FIT.sensitivity.regional) - 0.6 * log(c / 20))
      FIT.sensitivity.distant: expit(logit(FIT.sensitivity.distant) - 0.6 * log(c / 20))
      FIT.specificity: expit(logit(FIT.specificity) + 0.6 * log(c / 20))
    programme: stool

scenarios:
  Independent rounds: {FIT.persistence.lasting: 0}
  No early recall: {stool.tracks.early.every: stool.tracks.routine.every}

# A year group of 100,000 reaches 50 each year.
capacity:
  people: 100000
  limits:
    Colonoscopy: {value: 12000, label: Colonoscopies a year, source: Illustrative}

budget:
  people: 100000
  current: {No screening: 1}
  proposed: {From 50 every 2 at 80: [0.25, 0.5, 0.75, 1, 1], No screening: rest}
