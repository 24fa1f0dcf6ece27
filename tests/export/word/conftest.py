import io
import zipfile

import pandas as pd
import pytest

from dxecon import Model, evaluate
from dxecon.export.redaction import on_public_values
from dxecon.export.word import docx, package


def sections():
    """An illustrative model with a cohort, a lookup and two tests."""
    ill = {"cost": "tariff(cycle)", "utility": "u", "to": {"dead": "p_die", "ill": "rest"}}
    return {
        "title": "An illustrative model",
        "parameters": {"price": "gamma(mean=40, se=5)", "u": "beta(70, 30)", "p_die": 0.8},
        "lookups": {
            "tariff": {
                "file": pd.DataFrame({"year": [0, 9], "c": [300, 300]}),
                "key": "year",
                "value": "c",
            }
        },
        "markov": {"life": {"cycles": 3, "states": {"ill": ill, "dead": {"alive": False}}}},
        "cohorts": {"found": {"markov": "life", "start": "ill"}},
        "prevalence": 0.1,
        "tests": {
            "Scan": {"sensitivity": 0.8, "specificity": 0.9, "cost": "price"},
            "Blood": {"sensitivity": 0.7, "specificity": 0.6, "cost": 5},
        },
        "strategies": {"Wait": "discharge", "Scan all": "Scan", "Blood test": "Blood"},
        "outcomes": {
            "diseased": {
                "treat": {"cohort": "found"},
                "discharge": {"cohort": "none", "qalys": 0.3},
            },
            "healthy": {"treat": {"cost": 500}, "discharge": {}},
        },
        "settings": {"draws": 50, "wtp_grid": [0, 50_000], "prevalence_grid": [0.1, 0.2]},
    }


@pytest.fixture(scope="session")
def run_of():
    """The run of that model, with what stands at each dotted path replaced."""

    def build(changes=None):
        own = sections()
        for path, value in (changes or {}).items():
            *parents, last = path.split(".")
            part = own
            for key in parents:
                part = part[key]
            part[last] = value
        return evaluate(Model(**own))

    return build


@pytest.fixture(scope="session")
def word():
    """A run's Word file. Drawing takes most of the time, so figures are blank unless asked for."""

    def export(psa, *, redact=False, drawn=False):
        with pytest.MonkeyPatch.context() as patch:
            if not drawn:
                blank = package.render_drawing(lambda ax: ax.set_axis_off(), (0.1, 0.1))
                patch.setattr(package, "render_drawing", lambda *_, **__: blank)
            (content,) = docx(on_public_values(psa) if redact else psa, "x", redact=redact).values()
        return io.BytesIO(content)

    return export


@pytest.fixture(scope="session")
def file(run_of, word):
    """The report of the model with nothing confidential."""
    return word(run_of({"about": {"population": "Adults\x07 with a cough"}}))


@pytest.fixture(scope="session")
def unzipped():
    def parts(file):
        with zipfile.ZipFile(file) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return parts
