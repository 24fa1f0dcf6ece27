"""From a draft to its results, by the steps that `dxecon run` takes."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from dxecon.app.draft import Draft
from dxecon.app.form import evidence
from dxecon.app.jobs import warnings_so_far
from dxecon.app.sliding import Sliding
from dxecon.app.wording import plainly
from dxecon.display import money
from dxecon.errors import DxeconError, InputError
from dxecon.psa import PSA, Run, evaluate
from dxecon.psa.planning.checking import check_variant_plans
from dxecon.psa.sensitivity.sweeps import listed_sweeps
from dxecon.report import verdict

logger = logging.getLogger(__name__)

Limits = list[dict[str, tuple[float, float, str]]]


@dataclass(frozen=True)
class Results:
    """They are current only while the work's draft is this one."""

    draft: Draft
    sliding: Sliding  # which has them
    run: Run  # the draft's own if `is_checked`; a slider may otherwise have moved on from it
    notes: list[str]
    is_checked: bool = False  # its scenarios, subgroups and sweeps run too

    @property
    def psa(self) -> PSA:
        return self.sliding.psa


def computed(draft: Draft) -> Results:
    """The base case, from the text and the files alone."""
    for name in sorted(draft.named_files - draft.contents.keys()):
        raise InputError(
            f"{name} has a row a person, so it was not kept when the app stopped. Add it again "
            "under Files, on the Evidence page."
            if name in draft.people_files
            else f"{name} is no longer where the app kept it. Add it again on the Evidence page."
        )
    if unfinished := evidence.unfinished(draft):
        raise InputError(unfinished)
    model = draft.load()
    logger.info("Evaluating the model")
    run = evaluate(model)
    sliding = Sliding(run, draft)
    sliding.curves  # noqa: B018 - so that the first move need not wait for them
    return Results(draft, sliding, run, [plainly(note) for note in warnings_so_far()])


def again(results: Results) -> Results:
    """The same results in an explorer of their own."""
    sliding = Sliding(results.run, results.draft)
    sliding.curves = results.sliding.curves
    return replace(results, sliding=sliding)


def check(results: Results) -> Limits:
    """Run what else could stop a report, and give the limits that it sets on the sliders."""
    run, limits = results.run.evaluation, []
    for kinds, models in run.model.variants.items():
        for name, model in models.items():
            title = f"the {kinds.removesuffix('s')} “{name}”"
            logger.info("Checking %s", title)
            try:
                limits.append(results.sliding.limits_in(run.variant(model), title))
            except DxeconError as error:
                raise type(error)(f"In {title}: {error}") from None
    listed_sweeps(run)
    check_variant_plans(run)
    return limits


def threshold(psa: PSA) -> str:
    """In words, what its net benefit is counted at."""
    if psa.effect.is_none:
        return "on costs alone"
    return f"at {money(psa.wtp[0], psa.currency)} per {psa.effect.singular}"


def summary(psa: PSA) -> dict[str, Any]:
    """What is kept of a result that is pinned."""
    benefit = psa.net_benefit().table
    benefit = benefit[benefit["wtp"] == psa.wtp[0]].set_index("strategy")
    gains = benefit["nmb"] - benefit.loc[psa.comparator, "nmb"]
    table = psa.incremental().table.set_index("strategy")
    return {
        "verdict": " ".join(verdict(psa, psa.wtp[0])[:2]),
        "threshold": threshold(psa),
        "currency": psa.currency,
        "effect": psa.effect.plural,
        "comparator": psa.comparator,
        "strategies": {
            name: {
                "cost": float(table.loc[name, "cost"]),
                "effect": float(table.loc[name, psa.effect.column]),
                "gain": float(gains[name]),
            }
            for name in psa.strategies
        },
    }
