# What schema.py cannot take from the readers. A key has a description, or [shape, description].

file:
  also: {required: [strategies, outcomes]}
  keys:
    format: [{enum: [1, "1"]}, The version of the file format.]
    title: [{type: [string, number, "null"]}, The report's title.]
    about: [{anyOf: [{is: about}, {type: "null"}]}, Text for the report.]
    settings: [{anyOf: [{is: settings}, {type: "null"}]}, "Willingness to pay, draws, discounting and more."]
    evidence: [many evidence, "Where accuracy comes from: studies, a saved fit, draws or a published summary."]
    parameters: [many parameter, "Named values: numbers, distributions, formulas and joint inputs."]
    prevalence: [probability, The share of those tested who are diseased.]
    states: [shares, "The true states and their shares, in place of prevalence. One share may be rest."]
    tests: [many test, "Each test's accuracy, cost and chance of failure."]
    dependence: [many dependence, How tests go together within a true state.]
    pathways: [many pathway, Named pathways that strategies can share.]
    strategies: [{type: object, minProperties: 1, additionalProperties: {is: pathway}}, "The options compared: each is an action, a rule, a named pathway or a node."]
    comparator: [{type: [string, number]}, The strategy that is current practice. By default the first.]
    outcomes: [many many outcome, "For each true state, what follows each action, already discounted."]
    lookups: [many any_lookup, "Tables that formulas can read, as in mortality(age)."]
    markov: [many markov, Markov models.]
    cohorts: [many cohort, "Runs of a Markov model, whose totals outcomes can take."]
    scenarios: [many changes, "For each scenario, the values, settings or evidence options that it replaces."]
    subgroups: [many subgroup, "For each subgroup, its share of people and what it replaces."]
    sweeps: [many sweep, "For each sweep, a grid for one value or two."]
    research: [{anyOf: [{is: research}, {type: "null"}]}, The population and the studies for the value of information.]

evidence:
  keys:
    studies: [file, "A table of studies, fitted when the model runs."]
    patterns: [file, A table of patterns of results. The default model is then joint.]
    fit: [file, A fit.nc from dxecon synth --out.]
    draws: [files, "Stored draws of sensitivity and specificity, or of their logits: a table, CODA output or an ArviZ file."]
    summary: [summary, A published bivariate fit.]
    label: Describes this evidence in the report.
    target: [target, "Whom the decision is for: the summary point, one new setting, all settings, or one study."]
    allow_failed_diagnostics: Use a doubtful fit. The report then says so first.
    model: ["one of dxecon.synthesis.catalogue:MODELS", The model to fit. By default bivariate.]
    method: ["one of dxecon.synthesis.family:METHODS", How to fit it. By default bayes.]
    sampler: ["one of dxecon.synthesis.family:SAMPLERS", The sampler of a Bayesian fit.]
    test: Keep these tests, in this order.
    exclude: Studies to leave out.
    where: "Keep only the rows with these values, as in {setting: primary care}, or that pass a condition, as in {year: '>= 2010'}."
    columns: "The file's heading or node for each name, as in {tp: Hits}."
    priors: "Priors by name, as in {sd: halfnormal(1)}."
    covariate: Columns to regress on.
    at: "The covariates' values at which accuracy is wanted, as in {age: 60}."
    quantiles: [{enum: [t, normal]}, For the intervals of differences by maximum likelihood.]
    compare: Compare the covariance structures by BIC and likelihood ratio.
    structure: The covariance of the study effects. Each model has its own choices.
    zero: Pairs of study effects with no correlation, as in A.sensitivity~B.specificity.
    cutoff: Cut-offs at which the fit's table gives accuracy.
    positive: "The side of the cut-off on which a result is positive: above or below."
    scale: The transformation of the marker.
    form: Which form of a network, latent class, joint or verification model.
    baseline: The test against which a network's contrasts are taken.
    link: ["one of dxecon.synthesis.engines.links:LINKS", The scale on which studies differ.]
    paper_priors: Use the priors of Menten and Lesaffre.
    reference: The column of a pattern file that holds the true state.
    complete_only: Leave out people who lack a result.
    study: Take this study alone.
    selected: Studies that enrolled people by the first test's result.
    dependent: Tests that go together within a latent class.
    dependence: ["one of dxecon.synthesis.models.latent_class.options:DEPENDENCES", How those tests go together.]
    same_accuracy: Tests that are repeats of one another.
    fix: "Accuracies or dependences that are known, as in {culture.specificity: 1}."
    prevalences: ["one of dxecon.synthesis.models.latent_class.options:PREVALENCES", Whether the studies' prevalences share a distribution.]

records:
  about:
    reader: dxecon.decision.settings:About
    keys:
      population: Who is tested.
      setting: Where they are tested.
      perspective: Whose costs and outcomes count.
      price_year: The year of the prices.
      assumptions: A list of the model's assumptions.
  settings:
    reader: dxecon.decision.settings:Settings
    keys:
      wtp: Headline willingness to pay for a QALY. The first leads the report.
      currency: The currency's code, for labels.
      draws: The number of draws in the probabilistic analysis.
      seed: The same model and seed give the same tables.
      discount: [discount, Yearly discount rates for cohorts.]
      prevalence_grid: [grid, The prevalences to sweep.]
      wtp_grid: [grid, The values of willingness to pay along the CEAC.]
      diseased: The states that count as having the condition.
      positive: The actions that count as a positive diagnosis.
      comparator: The strategy that is current practice. By default the first.
      preset: Settings by name, nice-appraisal-2026 or nice-healthtech-2025. Any setting given beside it wins.
      acceptable_loss: The net benefit a person that a cut-off may lose and still be listed as acceptable.
  discount:
    reader: dxecon.decision.settings:Discount
    keys:
      costs: The yearly rate for costs, as a proportion.
      qalys: The yearly rate for QALYs, as a proportion.
  span:
    reader: dxecon.decision.settings:_Span
    keys:
      from: The first point.
      to: The last point.
      points: How many points, evenly spaced.
  summary:
    reader: dxecon.synthesis.evidence.sources:_Summary
    keys:
      logit_sensitivity: The mean logit of sensitivity.
      logit_specificity: The mean logit of specificity, not of the false positive fraction.
      sd_sensitivity: The SD of logit sensitivity between studies.
      sd_specificity: The SD of logit specificity between studies.
      correlation: Of logit sensitivity with logit specificity. Change the sign of one from mada or TSD 25.
      se_logit_sensitivity: The standard error of the mean logit of sensitivity.
      se_logit_specificity: The standard error of the mean logit of specificity.
      covariance: The covariance of the two estimated means.
      fpf_range: The lowest and highest false positive fraction among the studies.
  annotated:
    reader: dxecon.graph.declare:Annotation
    keys:
      value: [parameter, "A number, a distribution or a formula."]
      label: The name to display.
      source: Where the value comes from.
      confidential: Mark the value, and remove it from redacted exports.
      public: What a redacted export runs on in its place.
      dirichlet: [many value, Counts by name. It gives probabilities that sum to one.]
      multinormal: [multinormal, Jointly normal values.]
      draws: [files, "A table, CODA output or an ArviZ file. It gives a value for each column."]
      columns: [{type: object}, "The names to take from the draws, each with its column or a formula of columns."]
  multinormal:
    reader: dxecon.graph.distributions.joint_inputs:_Multinormal
    keys:
      mean: Each value's mean, by name.
      covariance: The covariance matrix, in the order of mean.
      sd: Each value's SD, by name.
      correlation: One correlation for all pairs, or a matrix.
  test:
    reader: dxecon.decision.testing.tests:_Spec
    keys:
      sensitivity: [varying_probability, The chance of a positive result in a diseased state.]
      specificity: [varying_probability, The chance of a negative result in any other state.]
      results: [{type: object}, "For each true state, the chance of each result. One may be rest."]
      evidence: The entry of evidence that gives this test's accuracy.
      test: Its name in that evidence, if not its own.
      fpf: [probability, "A point on the summary curve: 1 - specificity."]
      cutoff: [value, A cut-off in the marker's own units.]
      cutoffs: [two_cutoffs, "Two cut-offs, which give the results below, between and above."]
      repeat_of: The test that this repeats on a new sample.
      failure: [varying_probability, The chance of the result failed.]
      cost: [cost, The cost of doing the test once.]
      qalys: [varying_value, The QALYs from doing it. A harm is negative.]
      label: The name to display.
  dependence:
    reader: dxecon.decision.testing.dependence_entries:_Entry
    keys:
      tests: The tests that go together.
      correlation: [measure, "Phi between binary tests: one value, one for each state, or a list of pairs."]
      odds_ratio: [measure, The odds ratio between two binary tests. It is always feasible.]
      share_of_max: [measure, "The share of the greatest covariance of two binary tests, from -1 to 1."]
      latent_correlation: [measure, The correlation of a Gaussian copula. It suits any ordered results.]
      evidence: The entry of evidence whose joint table to use.
  outcome:
    reader: dxecon.decision.pathways.payoffs:_Outcome
    keys:
      cost: [cost, "The cost, already discounted."]
      qalys: [varying_value, "The QALYs, already discounted."]
      life_years: [value, The life years.]
      cohort: A cohort whose costs, QALYs and life years are added, or none.
  lookup:
    reader: dxecon.graph.lookups:_Spec
    keys:
      file: [file, The table.]
      key: The column to look in. The last key not above the argument is taken.
      value: [value, "A column, or a formula or distribution of columns."]
      beyond: [value, "For an argument outside the keys: nearest, or a value."]
      label: The name to display.
      source: Where the table comes from.
      confidential: Mark the table, and remove it from redacted exports.
      public: What a redacted export runs on in its place.
  life_table:
    reader: dxecon.graph.lookups:_LifeSpec
    keys:
      life_table: [file, A published life table. The lookup gives the yearly probability of death by age.]
      sex: [{anyOf: [{type: string, examples: [male, female, mixed]}, {is: mix}]}, "male, female, mixed, or a mix such as {male: 0.45, at_age: 60}."]
      period: The sheet or year to take, where there are several.
      holds: [{enum: [probabilities, rates]}, "What the figures are, unless a heading such as qx or mx says."]
      beyond: [value, "For an age outside the table: nearest, or a value."]
      label: The name to display.
      source: Where the table comes from.
      confidential: Mark the table, and remove it from redacted exports.
      public: What a redacted export runs on in its place.
  mix:
    reader: dxecon.graph.life_tables:_Mix
    keys:
      male: The share who are male.
      at_age: The age at which that share holds. After it the sexes are weighted by their survivors.
  markov:
    reader: dxecon.decision.markov.chain:_Spec
    keys:
      cycles: [value, How many cycles.]
      states: [{type: object, additionalProperties: {anyOf: [{is: state}, {type: "null"}]}}, The health states.]
      cycle_years: [value, "A cycle's length in years, such as 1 / 12."]
      start_age: [value, The age at the start. Formulas need it to use age.]
      counting: [{enum: [start, end, trapezoid]}, "When in a cycle people are counted. Without it, rates and curves are followed in continuous time, and probabilities by the trapezoid rule."]
      discount_at: [{enum: [start, end]}, Moves the discounting alone.]
      label: The name to display.
  state:
    reader: dxecon.decision.markov.chain:_State
    keys:
      cost: [cost, The cost of a year in this state.]
      utility: [value, The QALYs of a year in this state.]
      to: [moves, "The moves in one cycle, by state. One may be rest. Without it, people stay."]
      alive: False for a state that adds no life years.
      tunnel: The number of cycles in this state to tell apart.
      label: The name to display.
  move:
    reader: dxecon.decision.markov.chain:_Move
    keys:
      probability: [probability, The chance in one cycle.]
      rate: [value, Events for each person in a year.]
      survival: [{type: string}, "A curve, such as weibull(shape=1.2, scale=6)."]
      hazard_ratio: [value, A multiplier of the rate or the curve's hazard.]
      at: [value, "The curve's clock in years: time, age, time_in_state or a formula."]
      cost: [cost, "Paid once, for each person who moves."]
      qalys: [value, "Counted once, for each person who moves."]
  cohort:
    reader: dxecon.decision.markov.cohorts:_Spec
    keys:
      markov: The Markov model to run.
      start: [{anyOf: [{type: [string, number]}, {is: shares}]}, "The starting state, or a share for each."]
      with: [many value, Values that are replaced in this cohort.]
      label: The name to display.
  research:
    reader: dxecon.decision.analyses:Research
    keys:
      people_per_year: How many people the decision affects each year.
      years: For how many years it stands.
      groups: Named groups of inputs, for the EVPPI.
      studies: [many study, "Studies that could be done, for the EVSI."]
  study:
    reader: dxecon.decision.analyses:Study
    keys:
      tests: Up to three tests, done in everyone.
      sizes: The numbers of people to try.
      prevalence: The prevalence among those recruited. By default the model's.
      between_studies: Whether its accuracy varies about the mean as the review's studies do.
      cost: The study's fixed cost.
      cost_per_person: The cost of each person recruited.

any_node:
  cost: [cost, Paid whenever this node is reached.]
  qalys: [varying_value, Counted whenever this node is reached.]
  with: [many value, Values that are replaced for everything below this node.]
  label: [{type: [string, number]}, The name to display.]
  for: [{type: [object, string]}, "On a strategy: lists of values, or a file of rows, each of which makes a strategy."]

nodes:
  test:
    also: {additionalProperties: {is: pathway}}
    keys:
      test: [{type: string}, The test to do. Give a pathway under each of its results.]
  chance:
    also: {required: [chance, then, else]}
    keys:
      chance: [varying_probability, The probability of taking then.]
      then: [pathway, What happens with that chance.]
      else: [pathway, What happens otherwise.]
  rule:
    keys:
      rule: [pathway, "Tests joined by not, and, or, at_least or majority."]
      positive: [pathway, What follows if the rule is true. By default treat.]
      negative: [pathway, What follows if it is false. By default discharge.]
      parallel: [{type: boolean}, "Do and pay for every test, even once the rule is decided."]
  action:
    keys:
      action: [pathway, An action that outcomes declares.]
  pathway:
    keys:
      pathway: [pathway, A named pathway.]

shapes:
  file: {type: string}
  files: {anyOf: [{is: file}, {is: list file}]}
  any_lookup: {if: {type: object, required: [life_table]}, then: {is: life_table}, else: {is: lookup}}
  parameter:
    type: [number, string, object]
    pattern: "^[^%£$€]+$"
    patternErrorMessage: Write a number, a formula or a distribution, with no % or currency sign.
    if: {type: object}
    then: {is: annotated}
  value: {allOf: [{is: parameter}], required: [value]}
  probability: {allOf: [{is: value}], minimum: 0, maximum: 1}
  by:
    type: object
    required: [by]
    properties:
      by: {type: string, description: "state, or a test. Give a value for each state or result."}
  varying_value: {if: {is: by}, then: {is: by}, else: {is: value}}
  varying_probability: {if: {is: by}, then: {is: by}, else: {is: probability}}
  cost:
    if: {type: object, not: {anyOf: [{required: [value]}, {required: [by]}]}}
    then: {additionalProperties: {is: value}}
    else: {is: varying_value}
  joint:
    allOf: [{is: annotated}]
    anyOf: [{required: [dirichlet]}, {required: [multinormal]}, {required: [draws]}, {required: [value]}]
  shares: {anyOf: [{is: joint}, {type: object, additionalProperties: {is: probability}}]}
  moves:
    anyOf:
      - {is: joint}
      - {type: object, additionalProperties: {anyOf: [{is: probability}, {is: move}]}}
  measure: {type: [number, string, object, array]}
  two_cutoffs:
    type: object
    required: [low, high]
    additionalProperties: false
    properties: {low: {is: value}, high: {is: value}}
  target:
    anyOf:
      - {is: "one of dxecon.synthesis.evidence.request:TARGETS"}
      - type: object
        required: [study]
        additionalProperties: false
        properties: {study: {type: [string, number], description: The study's name.}}
  grid: {anyOf: [{is: span}, {type: [number, string]}, {type: array, items: {type: [number, string]}}]}
  changes: {type: object}
  subgroup:
    type: object
    required: [share]
    properties:
      share: {allOf: [{is: probability}], description: "Its share of all people, or rest."}
  sweep:
    type: object
    additionalProperties: {is: grid}
    properties:
      probabilistic: {type: boolean, description: "Use the draws of the other inputs, and not their means."}
