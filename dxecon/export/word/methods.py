"""The economic methods in prose, from what was run. A citation is a key of `references.WORKS`."""

from collections.abc import Collection

from dxecon.decision.costing.discounting import exceptions
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.markov.trace import CONTINUOUS
from dxecon.decision.structure import Structure
from dxecon.decision.testing.dependence import OBSERVED
from dxecon.decision.validity.cohort_uses import countings
from dxecon.display import money, number, percent
from dxecon.errors import Withheld, listed, plural
from dxecon.export.redaction import MASK
from dxecon.export.word.draft import Draft
from dxecon.export.word.survival import AREAS, describe_hazards, describe_partition
from dxecon.psa.run import PSA, Run
from dxecon.report.sections.base_case.effects import effect_in_words
from dxecon.report.sections.base_case.screening import pairs_in_rounds, programmes_used
from dxecon.report.sections.phrases import and_traits, is_certain, traits_in_words
from dxecon.report.sections.routing import routing_in_words

DEPENDENCE = {
    "correlation": "a correlation of their results",
    "odds_ratio": "an odds ratio (Plackett 1965)",
    "share_of_max": "a share of the greatest possible covariance",
    "latent_correlation": "a Gaussian copula",
    "evidence": "the joint table of results that the evidence gives",
    OBSERVED: "their results in the cohort, where each was measured in the same people",
}
COUNTING = {
    CONTINUOUS: "Its moves are rates, which are followed in continuous time: people can move more "
    "than once in a cycle, and no half-cycle correction is needed.",
    "trapezoid": "People are counted as the mean of those at the start and the end of each cycle "
    "(a half-cycle correction).",
    "time_points": "People, and the amounts that hold then, are counted at the start and after "
    "each cycle, with half weight at the first and last of those times (a half-cycle correction).",
    "start": "People are counted at the start of each cycle, with no half-cycle correction.",
    "end": "People are counted at the end of each cycle, with no half-cycle correction.",
}
# By the key of the section that reports each.
ANALYSES = {
    "inputs": "In one-way analysis each input spans its 95% interval, with the others at their "
    "means; inputs that are uncertain together are varied together.",
    "scenarios": "Each scenario is a whole probabilistic run on the same random numbers.",
    "subgroups": "Each subgroup is a whole probabilistic run, and they are pooled by their shares "
    "within each draw.",
    "prevalence": "Prevalence is varied over a grid, to find where the best strategy changes.",
    "points": "Each test that has a summary curve is moved along it, to find the operating point "
    "of highest expected net benefit.",
    "cutoffs": "The cut-offs of markers that were measured in a cohort are chosen together by "
    "expected net benefit, which is corrected for optimism by the bootstrap.",
    "dependence": "The dependence between tests on one path is varied between its extremes.",
    "information": "The expected value of perfect information (EVPI) comes from the draws, and "
    "that of partial information (EVPPI) from regression on them (Strong et al. 2014).",
    "errors": "Monte Carlo errors are by batch means (Jones et al. 2006).",
    "checks": "The model was put through black-box checks after TECH-VER (Büyükkaramikli et al. "
    "2019).",
}


def problem(draft: Draft, psa: PSA) -> None:
    draft.owed("the condition, the technologies, and the decision that this report informs.")
    others = [name for name in psa.strategies if name != psa.comparator]
    effects = "quality-adjusted life years (QALYs)" if psa.effect.is_qalys else psa.effect.plural
    effects = "" if psa.effect.is_none else f"and {effects}, "
    draft.text(
        f"The assessment compares {plural(len(psa.strategies), 'strategy', 'strategies')}.",
        f"The comparator is “{psa.comparator}”.",
        (
            f"Against it {'stands' if len(others) == 1 else 'stand'} "
            f"{listed((f'“{name}”' for name in others), most=20)}."
        )
        if others
        else "",
        f"Outcomes are costs, in {psa.currency}, {effects}per person.",
        effect_in_words(psa.effect),
    )
    about = psa.model.structure.about.model_dump() if isinstance(psa, Run) else {}
    facts = {key: about.get(key) for key in ("population", "setting", "perspective", "price_year")}
    draft.bullets(
        f"{key.replace('_', ' ').capitalize()}: {text}" for key, text in facts.items() if text
    )
    if missing := [key.replace("_", " ") for key, text in facts.items() if not text]:
        draft.owed(f"the {listed(missing)}.")


def structure(draft: Draft, run: Run) -> None:
    own = run.model.structure
    draft.text(*_strategies(own))
    for paragraph in (traits_in_words(own), *routing_in_words(own)):
        draft.text(paragraph)
    sentences = [
        f"Given the true state{and_traits(own)}, any dependence of "
        f"{listed(test.label for test in entry.tests)} is set by "
        f"{DEPENDENCE.get(entry.measure, entry.measure)}."
        for entry in own.joint.entries
    ]
    apart = [
        f"{own.tests[first].label} and {own.tests[second].label}"
        for first, second in dict.fromkeys([*own.pairs, *pairs_in_rounds(own)])
        if second not in own.joint.block_of[first]
    ]
    if apart:
        sentences.append(
            "These tests share a path and are assumed to be independent given the true state"
            f"{and_traits(own)}: {'; '.join(apart)}."
        )
    draft.text(*sentences)
    for chain in dict.fromkeys(cohort.chain for cohort in own.cohorts.values()):
        labels: dict[str, list[str]] = {}  # by horizon, which a cohort's `with` can change
        for cohort in (cohort for cohort in own.cohorts.values() if cohort.chain is chain):
            labels.setdefault(horizon(run, cohort), []).append(cohort.label)
        followed = (
            f"{plural(len(names), 'cohort')} ({listed(names)}) for {span}"
            for span, names in labels.items()
        )
        kind = "partitioned survival model" if chain.is_partitioned else "Markov model"
        counting = COUNTING | ({CONTINUOUS: AREAS} if chain.is_partitioned else {})
        draft.text(
            f"The {kind} “{chain.label}” has {plural(len(chain.states), 'state')} "
            f"({listed((state.label for state in chain.states), most=20)}), and follows "
            f"{'; and '.join(followed)}.",
            *(describe_partition(chain) if chain.is_partitioned else ()),
            " Where a replacement gives a probability in place of a rate: ".join(
                counting[each] for each in countings(own, chain)
            ),
            f"Each cycle is discounted at its {chain.discount_at}." if chain.discount_at else "",
            *describe_hazards(chain, own.graph),
        )
    draft.text(discounting(run))
    if own.about.assumptions:
        draft.text("The model's author states these assumptions.")
        draft.bullets(own.about.assumptions)
    draft.owed("why this structure, time horizon and discount rate suit the question.")


def _strategies(own: Structure) -> list[str]:
    states = f"one of {len(own.people.states)} true states: {listed(own.people.states)}."
    if not (programmes := programmes_used(own)):
        return [
            f"People are in {states}",
            "Each strategy is a decision tree that leads from test results to an action "
            f"({listed(own.outcomes.actions, 'or')}), and each pair of state and action has "
            f"{own.effect.beside('a cost')}. The trees are evaluated exactly, with no "
            "simulation of individuals.",
        ]
    actions = [action for action in own.outcomes.actions if action not in own.programmes]
    return [
        f"People start in {states}",
        "A strategy leads them, at once or through a decision tree, to a programme "
        f"({listed((each.label for each in programmes), 'or')}), which follows them through a "
        "Markov model and any rounds of testing.",
        f"A tree may end instead in an action ({listed(actions, 'or')}), which has "
        f"{own.effect.beside('a cost')} in each state."
        if actions
        else "",
        "Results are expected values, with no simulation of individuals.",
    ]


def horizon(run: Run, cohort: Cohort) -> str:
    try:
        scope = cohort.inside(run.evaluation.scope)
        cycles, years = (scope[f"{cohort.chain.name}.{k}"][0] for k in ("cycles", "cycle_years"))
    except Withheld:
        return f"{MASK} years"
    whole, length = ("a year" if x == 1 else f"{number(x)} years" for x in (cycles * years, years))
    return f"{whole}, in {plural(round(cycles), 'cycle')} of {length}"


def discounting(run: Run) -> str:
    return " ".join([_discounted(run), *exceptions(run.model.structure)])


def _discounted(run: Run) -> str:
    if not run.model.structure.cohorts:
        amounts = run.effect.beside("Costs")
        return f"{amounts} were entered already discounted; the model discounts nothing."
    rates = run.model.structure.settings.discount
    where = "cohorts and rounds" if programmes_used(run.model.structure) else "cohorts"
    effects = "" if run.effect.is_none else f" and {run.effect.plural} at {percent(rates.qalys)}"
    return (
        f"Within {where}, costs are discounted at {percent(rates.costs)} a year{effects}. "
        "Any other amount was entered already discounted."
    )


def analysis(draft: Draft, psa: PSA, present: Collection[str]) -> None:
    draws = plural(psa.simulation.size, "draw")
    if is_certain(psa):
        draft.text("No input is uncertain, so the model was evaluated once.")
    elif isinstance(psa, Run):
        own = psa.model.structure
        draft.text(
            f"The base case is probabilistic: results are means over {draws} of the inputs, from "
            f"the seed {own.settings.seed}.",
            (
                "The values of one synthesis are drawn together, which keeps the correlation of "
                "sensitivity with specificity."
            )
            if own.evidence
            else "",
            "A deterministic analysis holds each input at its mean.",
        )
    else:
        draft.text(
            f"The results are means over {draws} of each strategy's cost and QALYs, which were "
            "made by another model and read as they are."
        )
        draft.owed("that model: its structure, inputs, time horizon and discount rates.")
    draft.text(
        "The best strategy is that of lowest expected cost."
        if psa.effect.is_none
        else "The analysis is fully incremental. Strategies that are dominated or "
        "extendedly dominated are set aside, and each incremental cost-effectiveness ratio (ICER) "
        "is a ratio of means "
        "against the previous strategy on the frontier. The best strategy has the highest expected "
        "net benefit (Stinnett and Mullahy 1998), at a willingness to pay of "
        f"{listed((money(wtp, psa.currency) for wtp in psa.wtp), 'or', 20)} per "
        f"{psa.effect.singular}. "
        "Acceptability curves show how often each is best (Fenwick et al. 2001)."
    )
    studied = (
        isinstance(psa, Run) and psa.model.structure.research.studies and "information" in present
    )
    draft.text(
        *(sentence for key, sentence in ANALYSES.items() if key in present),
        (
            "The value of a new study (EVSI) is found by regression on simulated results (Strong "
            "et al. 2015)."
        )
        if studied
        else "",
    )
