"""The sections `settings` and `about`."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from dxecon.spec.places import HERE
from dxecon.spec.records import Number, Numbers, Part, Record, Text, Texts, Whole, described
from dxecon.spec.sections.costing import Perspectives, PriceIndexSpec, Severity
from dxecon.spec.sections.grids import PrevalenceGrid, WtpGrid, check_range
from dxecon.spec.sections.presets import PRESETS
from dxecon.spec.shapes import Omittable

MAX_DRAWS = 1_000_000
COMPARATOR = "The strategy that is current practice. By default the first."

Headlines = Annotated[
    Numbers,
    Field(min_length=1, max_length=20),
    AfterValidator(lambda wtp: list(dict.fromkeys(check_range(wtp)))),
]


class Discount(Record):
    """Yearly discount rates."""

    costs: Number = described("The yearly rate for costs, as a proportion.", 0.035, ge=0, lt=1)
    qalys: Number = described("The yearly rate for effects, as a proportion.", 0.035, ge=0, lt=1)


class Settings(Part):
    """How a model is run and judged. A preset's settings count as given."""

    preset: Text | None = described(
        f"Settings by name, {' or '.join(PRESETS)}. Any setting given beside it wins.", None
    )
    effect: Text = described(
        "The measure of effect: qalys, life_years, a count, or none for a cost comparison.", "qalys"
    )
    per: Text | None = described(
        "Also give results for so many people, for each case, or for each event of a count.", None
    )
    wtp: Headlines = described(
        "Headline willingness to pay for a unit of effect. The first leads the report.",
        [20_000.0, 30_000.0],
    )
    currency: Text = described("The currency's code, for labels.", "GBP")
    draws: Whole = described(
        "The number of draws in the probabilistic analysis.", 10_000, ge=1, le=MAX_DRAWS
    )
    seed: Whole = described("The same model and seed give the same tables.", 1, ge=0)
    discount: Discount = described("Yearly discount rates for cohorts.", {}, validate_default=True)
    prevalence_grid: Omittable[PrevalenceGrid] = described("The prevalences to sweep.", None)
    wtp_grid: Omittable[WtpGrid] = described(
        "The values of willingness to pay along the CEAC.", None
    )
    diseased: Texts = described("The states that count as having the condition.", ["diseased"])
    positive: Texts = described("The actions that count as a positive diagnosis.", ["treat"])
    comparator: Text | None = described(COMPARATOR, None)
    acceptable_loss: Number = described(
        "The net benefit a person that a cut-off may lose and still be listed as acceptable.",
        1.0,
        gt=0,
    )
    perspectives: Perspectives = described("By name, the categories of cost that count.", {})
    perspective: Text = described("The one that the base case takes. By default the first.", "")
    price_year: Text = described("The year that costs are brought to, such as 2023/24.", "")
    price_index: Omittable[PriceIndexSpec] = described("A table of prices by year.", None)
    severity: Omittable[Severity] = described("QALY shortfall and a severity weight.", None)

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if fields.get("preset") is not None:
            preset = PRESETS[(HERE / "preset").choose(fields["preset"], PRESETS, "preset")]
            rates = (HERE / "discount").mapping(fields.get("discount", {}), "{costs: 0.035}")
            fields = preset.under(fields | {"discount": rates})
        return super().prepare(fields)


class About(Record):
    """Text for the report."""

    population: Text = described("Who is tested.", "")
    setting: Text = described("Where they are tested.", "")
    perspective: Text = described("Whose costs and outcomes count.", "")
    price_year: Text = described("The year of the prices.", "")
    assumptions: Texts = described("A list of the model's assumptions.", [])
