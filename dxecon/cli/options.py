"""Options that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dxecon.errors import InputError

if TYPE_CHECKING:
    from dxecon.decision import Model

RESULTS = Path("results")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="The model file.", readable=False)]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report and tables.")]
Force = Annotated[
    bool,
    typer.Option("--force", help="Replace files that are your own, edited or of another kind."),
]
Draws = Annotated[int | None, typer.Option(metavar="N", help="Draws, in place of the model's.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="A seed, in place of the model's.")]
Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PART[,PART]",
        help="A quick run: make only the table, or these parts with it, as in scenarios,voi.",
    ),
]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Replace a value, setting or evidence option, as in prevalence=0.05. Repeatable.",
    ),
]


def _connect(context: typer.Context, address: str | None) -> None:
    """Fits go to the cluster until the command ends, so the command itself has nothing to do."""
    if address is not None:
        from dxecon.parallel import on_cluster

        context.find_root().with_resource(on_cluster(address))


Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", callback=_connect, help="Share long work with this Dask scheduler."
    ),
]


def pairs(option: str, given: list[str] | None, example: str) -> dict[str, str]:
    """The NAME=VALUE arguments of a repeatable option."""
    found: dict[str, str] = {}
    for argument in given or ():
        name, _, value = (part.strip() for part in argument.partition("="))
        if not name or not value:
            raise InputError(f"{option} {argument!r}: write NAME=VALUE, as in {example}.")
        if name in found:
            raise InputError(f"{option}: {name} is given twice. Keep one.")
        found[name] = value
    return found


def filters(given: list[str]) -> dict[str, list[str]]:
    """By column, each value and each condition, as a model file's `where` has them."""
    found: dict[str, list[str]] = {}
    for argument in given:
        # The first = splits, unless it ends a sign: "age=>30" asks for the text ">30".
        match = re.fullmatch(r"\s*([^=]+?)\s*(?:==?|(!=|<=|>=|[<>](?!.*=)))\s*(\S.*?)\s*", argument)
        if not match:
            raise InputError(
                f'--where {argument!r}: write NAME=VALUE, as in "setting=primary care", or a '
                'condition, as in "year>=2010".'
            )
        found.setdefault(match[1], []).append((match[2] or "") + match[3])
    return found


def open_model(
    path: Path,
    replacements: list[str] | None = None,
    draws: int | None = None,
    seed: int | None = None,
    *,
    run: bool = True,
) -> "Model":
    """The model with the options applied. It imports no analysis, so a mistake is told at once."""
    from dxecon.decision.model import replace_at, with_settings
    from dxecon.decision.validity.faults import refuse_faults
    from dxecon.decision.validity.whole_model import check_actions
    from dxecon.loading import read_base_case
    from dxecon.spec.places import Origin, Place
    from dxecon.spec.yaml_reader import read_scalar, read_yaml

    values = {
        name: read_yaml(text, f"--set {name}")[0] if text[0] in "[{" else read_scalar(text)
        for name, text in pairs("--set", replacements, "prevalence=0.05").items()
    }
    model = read_base_case(path)
    if values:
        model = replace_at(model, values, Place(Origin("--set")))
    if run:
        check_actions(model.structure)  # a search may find a way to any action
    model = with_settings(model, draws=draws, seed=seed)
    refuse_faults(model)  # which builds the scenarios and subgroups, and so checks them
    return model
