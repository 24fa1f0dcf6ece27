"""What makes a model's results wrong though they can be computed.

A new run stops on these. A stored run still opens, and its report says what they are.
"""

from dxecon.decision.model import Model, check_size
from dxecon.decision.severity import stale_shortfalls
from dxecon.decision.validity.ambiguities import (
    betas_by_moments,
    costs_grouped_by_point,
    noted_in_reading,
    people_grouped_by_point,
)
from dxecon.decision.validity.calibration import calibration_faults
from dxecon.decision.validity.costs import priced_non_costs, unsplit_costs
from dxecon.decision.validity.effects import effect_faults
from dxecon.decision.validity.lifetimes import forgotten_cohorts
from dxecon.decision.validity.markov import rounded_cycles, tests_of_an_instant, unconverted_cycles
from dxecon.decision.validity.programmes import unclear_diagnoses
from dxecon.decision.validity.spreads import ambiguous_ages, spreads_in_programmes
from dxecon.decision.validity.units import (
    annuities,
    delays_past_the_horizon,
    utilities_in_percent,
    waning_past_the_horizon,
)
from dxecon.decision.validity.whole_model import unmarked_secrets
from dxecon.decision.validity.withs import cancelled_withs, shared_ranks
from dxecon.errors import InputError

_FINDERS = (
    noted_in_reading,
    betas_by_moments,
    costs_grouped_by_point,
    people_grouped_by_point,
    unmarked_secrets,
    calibration_faults,
    cancelled_withs,
    shared_ranks,
    effect_faults,
    forgotten_cohorts,
    unconverted_cycles,
    tests_of_an_instant,
    rounded_cycles,
    ambiguous_ages,
    spreads_in_programmes,
    unclear_diagnoses,
    utilities_in_percent,
    annuities,
    delays_past_the_horizon,
    waning_past_the_horizon,
    priced_non_costs,
    unsplit_costs,
)


def faults(model: Model) -> list[str]:
    """A message for each fault of the model, and then of its scenarios and subgroups."""
    variants = [variant for kind in model.variants.values() for variant in kind.values()]
    found = (
        message
        for each in (model, *variants)
        for find in _FINDERS
        for message in find(each.structure)
    )
    stale = (
        f"{model.structure.place / kind / name}: this {message}"
        for kind, each in model.variants.items()
        for name, variant in each.items()
        for message in stale_shortfalls(model.structure, variant.structure)
    )
    replaced = stale_shortfalls(model.unreplaced, model.structure) if model.unreplaced else []
    own = (
        f"{model.structure.place / 'settings' / 'severity'}: a replacement {m}" for m in replaced
    )
    return list(dict.fromkeys([*found, *own, *stale]))


def refuse_faults(model: Model) -> None:
    """Stop at the first of the model's `faults`."""
    if found := faults(model):
        check_size(model)  # mending the fault would be in vain for a model past a limit
        raise InputError(found[0])
