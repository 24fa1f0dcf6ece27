"""A joint meta-analysis does not take a study that enrolled by a result for one that saw none."""

from itertools import product

import pandas as pd
import pytest

from dxecon import InputError, synthesize
from dxecon.spec.places import Origin, Place
from dxecon.synthesis import catalogue

ROWS = [(study, *cells, 9) for study in "PQT" for cells in product((0, 1), repeat=3)]
WHOLE = pd.DataFrame(ROWS, columns=["study", "score", "marker", "ill", "count"])
POSITIVE_IN_T = (WHOLE["study"] == "T") & (WHOLE["score"] == 1)


def test_a_common_result_with_no_row_stops_the_fit():
    # T has 36 people, and half of those in P and Q have a positive score.
    with pytest.raises(
        InputError, match=r"T has no row with score positive.* 18 people.*--selected"
    ):
        synthesize(WHOLE[~POSITIVE_IN_T], model="joint", reference="ill")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (WHOLE[~POSITIVE_IN_T], {"selected": "t"}),
        (WHOLE.assign(count=WHOLE["count"].mask(POSITIVE_IN_T, 0)), {}),
        (WHOLE[~POSITIVE_IN_T].assign(count=2), {}),
    ],
)
def test_it_does_not_if_it_is_explained_or_may_be_chance(table, options):
    given = {"model": "joint", "reference": "ill", **options}
    family, checked = catalogue.read_options(given, Place(Origin("options")))
    assert family.read(table, checked).faults == ()
