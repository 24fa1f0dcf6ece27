"""Settings by name. A preset is dated and never changes: new guidance gets a new name."""

from dataclasses import dataclass
from typing import Any

CONFIRMED = "confirmed in NICE's own text"
SECONDARY = "from a secondary account, not confirmed in NICE's own text"
AS_OF = "26 December 2026"


@dataclass(frozen=True)
class Preset:
    """The thresholds and discount rate of one piece of guidance, with their sources."""

    title: str
    wtp: tuple[float, float]
    wtp_source: str
    rate: float = 0.035
    rate_source: str = f"PMG36 section 4.5; {SECONDARY}"
    currency: str = "GBP"

    def under(self, given: dict[str, Any]) -> dict[str, Any]:
        """A model's settings, with the preset's wherever it gives none."""
        discount = {"costs": self.rate, "qalys": self.rate} | given.get("discount", {})
        return {"wtp": list(self.wtp), "currency": self.currency, **given, "discount": discount}


PRESETS = {
    "nice-appraisal-2026": Preset(
        "NICE technology appraisals from April 2026, those of HealthTech included (PMG36)",
        (25_000.0, 35_000.0),
        f"ECD19; {CONFIRMED}",
    ),
    "nice-healthtech-2025": Preset(
        "NICE HealthTech guidance (PMG48, of July 2025)",
        (20_000.0, 30_000.0),
        f"PMG48; {SECONDARY}",
    ),
}
