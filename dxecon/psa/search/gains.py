"""What a search has found, against the best of the listed strategies."""

from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.search.backward_induction import Prices


def gain_columns(found: Array, rival: Array, price: Prices) -> dict[str, float]:
    """Both are (cost or QALYs, row). A gain that is only rounding error is none."""
    gains = price.of(*(found - rival))
    if abs(mean(gains)) <= price.rounding(*mean(found)):
        return {"gain": 0.0, "gain_error": 0.0}
    return {"gain": float(mean(gains)), "gain_error": float(monte_carlo_error(gains))}
