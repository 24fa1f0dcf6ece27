"""A distribution whose arguments are other values, as formulas of them and of a random number."""

from collections.abc import Mapping

from dxecon.export.program.terms import InexpressibleError, Term, log, logit, op


def mean_and_quantile(family: str, given: Mapping[str, Term], u: Term) -> tuple[Term, Term]:
    if "lower" in given or family == "logitnormal":
        raise InexpressibleError("its distribution is found numerically")
    natural = _from_moments(family, given["mean"], given["se"]) if "se" in given else given
    z = op("normal_quantile", u)
    match family:
        case "beta":
            a, b = natural["a"], natural["b"]
            mean, drawn = a / (a + b), op("beta_quantile", u, a, b)
        case "gamma":
            shape = natural["shape"]
            scale = natural["scale"] if "scale" in natural else 1 / natural["rate"]
            mean, drawn = shape * scale, op("gamma_quantile", u, shape) * scale
        case "normal":
            mean, drawn = natural["mean"], natural["mean"] + natural["sd"] * z
        case "lognormal":
            centre, sd = natural["meanlog"], natural["sdlog"]
            mean, drawn = op("exp", centre + sd**2 / 2), op("exp", centre + sd * z)
        case "logistic":
            mean, drawn = natural["location"], natural["location"] + natural["scale"] * logit(u)
        case "halfnormal":
            mean = natural["sd"] * op("sqrt", 0.6366197723675814)  # 2 / pi
            drawn = natural["sd"] * op("normal_quantile", (1 + u) / 2)
        case "uniform":
            low, high = natural["low"], natural["high"]
            mean, drawn = (low + high) / 2, low + (high - low) * u
        case _:
            low, mode, high = natural["low"], natural["mode"], natural["high"]
            rising = low + op("sqrt", u * (high - low) * (mode - low))
            falling = high - op("sqrt", (1 - u) * (high - low) * (high - mode))
            mean = (low + mode + high) / 3
            drawn = op("ifelse", op("<", u * (high - low), mode - low), rising, falling)
    return given.get("mean", mean), drawn


def _from_moments(family: str, mean: Term, se: Term) -> Mapping[str, Term]:
    match family:
        case "beta":
            size = mean * (1 - mean) / se**2 - 1
            return {"a": mean * size, "b": (1 - mean) * size}
        case "gamma":
            return {"shape": (mean / se) ** 2, "scale": se**2 / mean}
        case "lognormal":
            variance = log(1 + (se / mean) ** 2)
            return {"meanlog": log(mean) - variance / 2, "sdlog": op("sqrt", variance)}
        case "logistic":
            return {"location": mean, "scale": se * 0.5513288954217921}  # sqrt(3) / pi
        case "uniform" | "triangular":
            half = op("sqrt", 3 if family == "uniform" else 6) * se
            return {"low": mean - half, "mode": mean, "high": mean + half}
    return {"mean": mean, "sd": se}
