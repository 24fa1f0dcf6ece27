"""Whether the studies can bear the model that was asked for, and what to say if they barely can."""

import numpy as np

from dxecon.errors import FitError, InputError, listed, plural
from dxecon.graph.streams import Array
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.design import natural_form
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.engines.priors.defaults import FEW_STUDIES
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.bivariate.layout import Layout

MOST_TESTS = {"shared": 8, "quadrivariate": 2}
MOST_COEFFICIENTS = 48
FEWEST_PAIRED = 5  # with fewer, the covariance of four effects is singular whatever the counts
RIGHT_AND_WRONG = (("tp", "fn"), ("tn", "fp"))  # on each side


def check_tests(studies: Studies, model: str) -> None:
    tests, most = studies.tests, MOST_TESTS[model]
    if len(tests) == 1:
        found = f"only the test {tests[0]!r}" if tests[0] else "no column `test` that names them"
        raise InputError(
            f"{studies.source}: the {model} model compares two tests, but there is {found}. Give "
            "a row for each test of each study, or use the model `bivariate`."
        )
    if len(tests) > most:
        raise InputError(
            f"{studies.source}: there are {len(tests)} tests ({listed(tests)}), but the {model} "
            f"model compares {'two' if most == 2 else f'at most {most}'}. Choose them with "
            "`--test`, or `test` in Python or a model file; or use the model `network`."
        )


def check_covariates(layout: Layout) -> None:
    source, terms = layout.studies.source, layout.regression.terms
    names = layout.options.covariate
    if (count := 2 * len(layout.tests) * (1 + len(terms))) > MOST_COEFFICIENTS:
        raise InputError(
            f"{source}: with {listed(names)} the model has {count} coefficients, over the limit of "
            f"{MOST_COEFFICIENTS}. Leave a covariate out, or merge categories."
        )
    cells = 2 * len(layout.tests)
    for cell in range(cells if terms else 0):
        seen = layout.counts.total[cell, 0] > 0
        columns = layout.design.fixed[cell, cell::cells][:, seen]
        among = f" of {layout.tests[cell // 2]}" if layout.pairs else ""
        if (seen != layout.reported[cell // 2]).any():
            among += f" with {('diseased', 'healthy')[cell % 2]} people"
        if seen.sum() <= len(columns) - (layout.options.method == "bayes"):
            raise InputError(
                f"{source}: {plural(seen.sum(), 'study', 'studies')}{among} cannot give a mean, a "
                f"spread and {plural(len(terms), 'effect')} of {listed(names)}. Leave a covariate "
                "out, or merge categories."
            )
        for at, term in enumerate(terms, start=1):
            if np.linalg.matrix_rank(columns[: at + 1], tol=1e-7) > at:
                continue
            others = listed(dict.fromkeys(other.covariate for other in terms[: at - 1]))
            alike = np.ptp(columns[at]) == 0 or others == term.covariate
            fault = "lacks a category" if term.category else "does not vary"
            raise InputError(
                f"{source}: in the studies{among}, the covariate {term.covariate} "
                f"{fault if alike else f'follows from {others}'}, so the effect of {term.name} "
                "cannot be estimated. Leave it out, or merge categories."
            )


def too_few_paired(layout: Layout) -> str:
    """Why the studies cannot give correlations between two tests; nothing if they can."""
    if (is_paired := layout.reported.all(axis=0)).sum() >= FEWEST_PAIRED:
        return ""
    names = np.array(layout.studies.names)[is_paired].tolist()
    verb = "reports" if len(names) == 1 else "report"
    who = f"only {listed(names)} {verb}" if names else "no study reports"
    return (
        f"{who} both {listed(layout.tests)}, and correlations between the tests need at least "
        f"{FEWEST_PAIRED} studies that do. A study's rows are linked by its name"
    )


def check_structure(layout: Layout) -> None:
    if layout.options.method != "bayes" and layout.crossed and (why := too_few_paired(layout)):
        raise InputError(
            f"{layout.studies.source}: too few studies for this structure: {why}. Use the "
            "structure `independent`, the model `shared`, or the method `bayes`."
        )


def require_finite_estimate(layout: Layout) -> None:
    """Name the zeros that leave a test, or one category of its studies, with no finite maximum."""
    if mixed_model.has_finite_estimate(layout.counts).all():
        return
    for test, name in enumerate(layout.tests):
        table, of = layout.of_test(test).table, f" of {name}" if layout.pairs else ""
        groups = {of: table} | {
            f"{of} with {covariate} {category!r}": table[table[covariate] == category]
            for covariate, category in layout.regression.categories()
        }
        for among, rows in groups.items():
            for side, cells in zip(SIDES, RIGHT_AND_WRONG, strict=True):
                if not rows[list(cells)].all(axis="columns").any():
                    empty = [cell for cell in cells if not rows[cell].any()]
                    what = f"logit {side}" if empty else f"the SD of logit {side}"
                    raise FitError(
                        f"{layout.studies.source}: {listed(empty or cells, 'or')} is 0 in every "
                        f"study{among}, so {what} has no finite maximum likelihood estimate. Use "
                        "the method `bayes`."
                    )


def behind_an_sd(layout: Layout) -> int:
    """The number of studies or, where each test has its own SDs, the fewest of any test."""
    each_its_own = layout.structure.variances[-1] > 1
    return int(layout.reported.sum(axis=-1).min()) if each_its_own else len(layout.studies)


def few_studies(layout: Layout, consequence: str) -> list[str]:
    notes = []
    if (count := behind_an_sd(layout)) <= FEW_STUDIES:
        subject = ("One study", "Two studies", "Three studies")[count - 1]
        if count < len(layout.studies):
            subject += f" of {layout.tests[layout.reported.sum(axis=-1).argmin()]}"
        verb = "says nothing" if count == 1 else "say little"
        notes.append(f"{subject} {verb} about the spread between studies, {consequence}.")
    if layout.crossed and (why := too_few_paired(layout)):
        notes.append(
            f"There are too few studies for this structure: {why}. The prior drives those "
            "correlations, so compare the structure `independent`."
        )
    return notes


def on_the_boundary(layout: Layout, parameters: Array) -> list[str]:
    """A note if the covariance at this maximum is singular."""
    design = layout.design
    natural = natural_form(parameters, design.effects)
    several = design.effects > 2
    names = [
        (f"{layout.tests[effect // 2]}'s " if several else "") + SIDES[effect % 2]
        for effect in np.flatnonzero(natural[design.sds] == 0)
    ]
    if names:
        return [
            f"The between-study SD of {' and of '.join(names)} is 0, on the boundary, so the "
            "covariance is singular, and the correlation and the summary curve's slope are "
            "undefined. The method `bayes` allows for spread that the data cannot rule out."
        ]
    rank = sum(bool(row[-1].item()) for row in design.factor(parameters[None]))
    if rank == design.effects:
        return []
    what = (
        f"The four study effects have rank {rank}"
        if several
        else f"The correlation is {natural[-1]:.0f}"
    )
    return [
        f"{what}, on the boundary, so the covariance is "
        "singular. This is the maximum, and is common when studies are few or small."
    ]
