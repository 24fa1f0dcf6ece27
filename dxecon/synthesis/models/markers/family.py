"""The model `markers`, as `synthesize` finds it."""

from dataclasses import replace
from typing import Any, NoReturn

import pandas as pd

from dxecon.errors import InputError
from dxecon.synthesis.family import Family
from dxecon.synthesis.models.markers.estimation import fit_markers
from dxecon.synthesis.models.markers.keeping import from_frame
from dxecon.synthesis.models.markers.options import MarkerOptions
from dxecon.synthesis.models.markers.reading.people import People, read
from dxecon.synthesis.models.markers.result import MarkerFit


def _result(
    *, studies: People, kept_people: pd.DataFrame | None = None, **fields: Any
) -> MarkerFit:
    if kept_people is not None:
        studies = replace(studies, kept=from_frame(kept_people))
    return MarkerFit(studies=studies, kept_people=kept_people, **fields)


def _not_studies(*asked: object) -> NoReturn:
    raise InputError("The markers model takes people, not studies. Name the file under `people`.")


FAMILIES = {
    "markers": Family(
        options=MarkerOptions,
        methods=("bayes",),
        samplers=("auto",),
        data=People,
        result=_result,
        read=read,
        fit=fit_markers,
        handover=_not_studies,
    ),
}
