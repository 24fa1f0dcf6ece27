# The probabilities and utilities are those of Doubilet et al. 1985, Med Decis Making 5:157-77, as
# the R package twig transcribes them. The distributions are illustrative: each is worth 100 people.
format: 1
title: Brain biopsy for suspected herpes encephalitis

about:
  assumptions:
    - There are no costs. What the report calls QALYs and net benefit is expected utility.

settings:
  wtp: [1]
  currency: utility

prevalence: {value: "beta(40, 60)", label: Prevalence}

parameters:
  # The chance of death; of severe sequelae if alive; and of moderate sequelae if neither.
  herpes_death: {value: "beta(70, 30)", label: Death with herpes}
  herpes_severe: {value: "beta(33.3, 66.7)", label: Severe sequelae with herpes}
  herpes_moderate: {value: "beta(50, 50)", label: Moderate sequelae with herpes}
  other_death: {value: "beta(18, 82)", label: Death without herpes}
  other_severe: {value: "beta(12.2, 87.8)", label: Severe sequelae without herpes}
  other_moderate: {value: "beta(13.9, 86.1)", label: Moderate sequelae without herpes}
  # The share of each that treatment prevents in herpes
  prevents_death: {value: "beta(37, 63)", label: Share of deaths prevented}
  prevents_severe: {value: "beta(20, 80)", label: Share of severe sequelae prevented}
  prevents_moderate: {value: "beta(20, 80)", label: Share of moderate sequelae prevented}
  # The chance that treatment causes each in those without herpes
  drug_death: {value: "beta(0.4, 99.6)", label: Death from treatment}
  drug_severe: {value: "beta(1, 99)", label: Severe sequelae from treatment}
  drug_moderate: {value: "beta(2, 98)", label: Moderate sequelae from treatment}
  # The chance that the biopsy causes each
  biopsy_death: {value: "beta(0.4, 99.6)", label: Death from the biopsy}
  biopsy_severe: {value: "beta(1, 99)", label: Severe sequelae from the biopsy}
  biopsy_moderate: {value: "beta(3, 97)", label: Moderate sequelae from the biopsy}
  u_severe: {value: 0.02, label: Utility with severe sequelae}
  u_moderate: {value: 0.8, label: Utility with moderate sequelae}
  loss: 1 - u_moderate
  # The biopsy's own utility multiplies every outcome after it.
  unharmed: {value: 1, label: Multiplier of every utility}
  after_biopsy: >
    (1 - biopsy_death)
    * (u_severe * biopsy_severe + (1 - biopsy_severe) * (1 - loss * biopsy_moderate))
  treated_death: herpes_death * (1 - prevents_death)
  treated_severe: herpes_severe * (1 - prevents_severe)
  treated_moderate: herpes_moderate * (1 - prevents_moderate)
  harmed_death: 1 - (1 - other_death) * (1 - drug_death)
  harmed_severe: 1 - (1 - other_severe) * (1 - drug_severe)
  harmed_moderate: 1 - (1 - other_moderate) * (1 - drug_moderate)

tests:
  Biopsy:
    sensitivity: beta(95, 5)
    specificity: beta(99, 1)

strategies:
  Treat none: discharge
  Treat all: treat
  Biopsy, and treat if positive: {rule: Biopsy, with: {unharmed: after_biopsy}}

outcomes:
  diseased:
    treat:
      qalys: >
        unharmed * (1 - treated_death)
        * (u_severe * treated_severe + (1 - treated_severe) * (1 - loss * treated_moderate))
    discharge:
      qalys: >
        unharmed * (1 - herpes_death)
        * (u_severe * herpes_severe + (1 - herpes_severe) * (1 - loss * herpes_moderate))
  healthy:
    treat:
      qalys: >
        unharmed * (1 - harmed_death)
        * (u_severe * harmed_severe + (1 - harmed_severe) * (1 - loss * harmed_moderate))
    discharge:
      qalys: >
        unharmed * (1 - other_death)
        * (u_severe * other_severe + (1 - other_severe) * (1 - loss * other_moderate))
