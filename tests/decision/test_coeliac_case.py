"""The coeliac case, which joins a workbook, a delay, mixed people and two perspectives."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.linalg import expm

from dxecon import evaluate, load_model

FORCE = np.log(1.035)


def read(path):
    """The means of the inputs at the model's prices, and the other sheets."""
    sheets = pd.read_excel(path, sheet_name=None, header=2)
    index, rows = sheets["Prices"].set_index("year")["index"], sheets["Inputs"].set_index("name")
    factors = (index["2023/24"] / rows["price_year"].map(index)).fillna(1)
    return SimpleNamespace(**rows["value"] * factors), sheets["Norms"], sheets["Deaths"]


def lifetime(v, norms, deaths, first, then=None):
    """NHS cost, other cost and QALYs, year by year, of people who are `first` until found."""
    bands = norms.set_axis([0, 25, 35, 45, 55, 65, 75])
    total = np.zeros(3)
    for start, young in ((35, v.p_young), (55, 1 - v.p_young)):
        for sex, column, share in (("male", "Men", v.p_male), ("female", "Women", 1 - v.p_male)):
            alive, q = np.array([young * share, 0]), deaths.set_index("age")[f"{sex} qx"]
            for year in range(70):
                if then and year == v.delay:
                    total[0] += alive.sum() * v.c_biopsy
                care, diet, utility, hr, days = then if then and year >= v.delay else first
                dying, breaking = -np.log(1 - q[min(start + year, 100)]), v.r_fracture * hr
                rates = np.array([[-breaking - dying, breaking], [0, -dying * v.hr_death]])
                rates -= FORCE * np.eye(2)
                after = alive @ expm(rates)
                years, alive = (after - alive) @ np.linalg.inv(rates), after
                total += [
                    years.sum() * care + years[0] * breaking * v.c_fracture,
                    years.sum() * (diet * v.c_food + days * v.c_day_off),
                    bands[column].asof(start + year) * utility * (years @ [1, v.u_fracture]),
                ]
    return total


@pytest.mark.slow
def test_it_agrees_with_a_plain_loop(case_studies):
    folder = case_studies / "coeliac"
    assert len((folder / "model.yaml").read_text("utf-8").splitlines()) < 120
    v, *tables = read(folder / "inputs.xlsx")
    life = cache(lambda *people: lifetime(v, *tables, *people))
    untreated = v.c_care, 0, v.u_coeliac, v.hr, v.days_off
    strict = v.c_care, 1, v.u_diet, 1, 0
    lapsing = v.c_care, 0.5, (v.u_coeliac + v.u_diet) / 2, v.hr, v.days_off
    found = v.p_strict * life(strict) + (1 - v.p_strict) * life(lapsing)
    missed = v.p_strict * life(untreated, strict) + (1 - v.p_strict) * life(untreated, lapsing)
    se, sp = (getattr(v, f"TTG.{side}") for side in ("sensitivity", "specificity"))
    lab = v.c_assay + v.c_analyser / sum(1.035**-year for year in range(1, 8)) / v.assays_a_year
    biopsy = np.array([v.c_biopsy, 2 * v.c_trip + v.c_day_off, getattr(v, "Biopsy.qalys")])
    biopsied = v.prevalence * se + (1 - v.prevalence) * (1 - sp)
    tested = (
        [lab, v.c_trip, 0] + biopsied * biopsy + v.prevalence * (se * found + (1 - se) * missed)
    )

    model = load_model(folder / "model.yaml")
    for perspective, others in (("NHS", 0), ("Societal", 1)):
        run = evaluate(model.replace({"perspective": perspective}), draws=2)
        table = run.deterministic().table.set_index("strategy")[["cost", "qalys"]]
        for name, own in {"No testing": v.prevalence * missed, "tTG then biopsy": tested}.items():
            assert list(table.loc[name]) == approx([own[0] + others * own[1], own[2]], rel=1e-6)
