"""What the settings give to a model's costs."""

from dxecon.decision.costing.perspectives import (
    base_perspective,
    check_perspectives,
    declare_perspectives,
)
from dxecon.decision.costing.prices import check_adjusted_once, declare_prices
from dxecon.decision.structure import Structure
from dxecon.formulas.formula import DISCOUNT_RATE
from dxecon.graph.declare import Declarations
from dxecon.graph.setting_values import DISCOUNT_COSTS, SettingValue
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.sections.settings import About


def declare_costing(spec: ModelSpec, values: Declarations, root: Place) -> None:
    """The discount rate, the price index and the perspectives. Call it before any cost is read."""
    rate = SettingValue(DISCOUNT_COSTS, spec.settings.discount.costs)
    values.derive(DISCOUNT_RATE, rate, root / "settings" / "discount")
    declare_prices(spec, values, root)
    declare_perspectives(spec.settings, values, root)


def about_costs(spec: ModelSpec) -> About:
    """`about`, with the perspective and the price year that the settings give."""
    about, settings = spec.about, spec.settings
    perspective = base_perspective(settings) or about.perspective
    price_year = about.price_year or settings.price_year
    return about.model_copy(update={"perspective": perspective, "price_year": price_year})


def check_costing(structure: Structure) -> None:
    check_adjusted_once(structure.graph)
    check_perspectives(structure)
