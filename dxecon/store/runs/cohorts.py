"""What run.nc holds in place of a cohort's people: counts of them, and results."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dxecon.files import File, PersonalFile
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.kept_analyses import kept_results
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.store.files.groups import Group, Variable
from dxecon.store.files.netcdf import Groups, from_dataset, subgroups, to_dataset
from dxecon.store.runs.provenance import files_by_reader

_OF_RESULT = ("title", "notes", "kind", "shown", "shown_strategies")
_OF_CONTEXT = ("strategies", "featured", "leading", "own_prevalence")


def cohort_groups(run: Run) -> Groups:
    """None, unless the model has a cohort."""
    files = [file for file in files_by_reader(run).values() if isinstance(file, PersonalFile)]
    if not files:
        return {}
    evaluation, groups = run.evaluation, {}
    evaluation.results_at_means  # noqa: B018 - an export needs their counts
    models = [run.model, *(m for own in run.model.variants.values() for m in own.values())]
    endings = tuple(f" {m.structure.settings.draws} {m.structure.settings.seed}" for m in models)
    runs = [(f, key) for f in files for key in f.answers if key.endswith(endings)]
    for at, (file, key) in enumerate(runs):
        variables = {
            f"q{question}": Variable(
                tuple(f"length_{n}_{axis}" for axis, n in enumerate(own.shape)), own
            )
            for question, own in file.answers[key].items()
        }
        groups[f"answers/{at}"] = Group(variables, attrs={"of": file.original[0], "run": key})
    for name, result in kept_results(evaluation).items():
        about = {key: getattr(result, key) for key in _OF_RESULT}
        context = {key: getattr(result.context, key) for key in _OF_CONTEXT}
        groups[f"analyses/{name}/table"] = to_dataset(result.table).with_attrs(
            result=json.dumps(about), context=json.dumps(context)
        )
        groups |= {
            f"analyses/{name}/details/{k}": to_dataset(own) for k, own in result.details.items()
        }
    return groups


def restore_answers(files: Mapping[str, Mapping[str, File]], groups: Groups) -> None:
    """Give each saved file of people the answers that were had of it."""
    people = [f for own in files.values() for f in own.values() if isinstance(f, PersonalFile)]
    for group in subgroups(groups, "answers/").values():
        answers = {name[1:]: own.values for name, own in group.variables.items()}
        for file in (file for file in people if file.original[0] == group.attrs["of"]):
            file.answers[group.attrs["run"]] = answers


def restore_analyses(run: Evaluation, groups: Groups) -> None:
    """Give a run that has been built again the results that were kept with it."""
    stored = subgroups(groups, "analyses/")
    for path, group in stored.items():
        name, _, part = path.partition("/")
        if part == "table":
            details = {
                k: from_dataset(own) for k, own in subgroups(stored, f"{name}/details/").items()
            }
            kept_results(run)[name] = Result(
                table=from_dataset(group),
                details=details,
                context=replace(run.context, **_fields(group.attrs["context"], _OF_CONTEXT)),
                **_fields(group.attrs["result"], _OF_RESULT),
            )


def _fields(text: str, names: tuple[str, ...]) -> dict[str, Any]:
    stored = json.loads(text)
    return {n: tuple(stored[n]) if isinstance(stored[n], list) else stored[n] for n in names}
