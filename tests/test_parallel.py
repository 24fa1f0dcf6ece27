"""Workers give what a serial run gives. The studies are simulated, and the costs illustrative."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from pandas.testing import assert_frame_equal
from scipy.special import expit

from dxecon import (
    DxeconWarning,
    FitError,
    InputError,
    Model,
    evaluate,
    load_model,
    parallel,
    synthesize,
)
from dxecon.decision.calibration import likelihood
from dxecon.decision.markov import starts
from dxecon.decision.screening import stages, valuing
from dxecon.graph.expressions.rows import Rows
from dxecon.packing import NotSentError, Packed
from dxecon.parallel import ahead, each, on_cluster, spread, take

CASES = Path(__file__).parents[1] / "case_studies"

MODEL = """\
prevalence: 0.1
settings: {draws: 500}
evidence:
  review: {studies: studies.csv}
tests:
  Scan: {evidence: review, cost: 40}
strategies: {None: discharge, Test: Scan}
outcomes:
  diseased: {treat: {qalys: 0.2}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
scenarios:
  Dearer: {Scan.cost: 80}
  Without one: {review.exclude: [S0 2000]}
  The same fit: {review.exclude: [S0 2000], review.target: predictive}
  Three studies: {review.where: {year: "< 2003"}}
  Likelihood: {review.method: ml}
  Another seed: {seed: 2}
"""


def studies(count):
    rng = np.random.default_rng(count)
    tp, tn = rng.binomial([[40], [90]], expit(rng.normal(1.5, 0.6, (2, count))))
    counts = {"tp": tp, "fn": 40 - tp, "tn": tn, "fp": 90 - tn, "year": 2000 + np.arange(count)}
    return pd.DataFrame({"study": [f"S{at}" for at in range(count)], **counts})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    studies(8).to_csv(folder / "studies.csv", index=False)
    (folder / "model.yaml").write_text(MODEL)
    return folder / "model.yaml"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def sent(monkeypatch):
    """The number of jobs in each batch that went to workers."""
    counts, send = [], parallel._send
    monkeypatch.setattr(
        parallel, "_send", lambda jobs, to: counts.append(len(jobs)) or send(jobs, to)
    )
    return counts


def scenarios(path):
    with warnings.catch_warnings(record=True, action="always") as raised:
        result = evaluate(load_model(path)).scenarios()
    told = [str(one.message) for one in raised if one.category is DxeconWarning]
    return result.table.to_csv(), result.details["net_benefit"].to_csv(), result.notes, told


@pytest.fixture(scope="module")
def serial(model):
    with pytest.MonkeyPatch.context() as patch, parallel_config(n_jobs=1):
        patch.setenv("DXECON_CACHE", str(model.parent / "cache"))
        return scenarios(model)


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture(params=["joblib", "dask"])
def workers(request):
    if request.param == "joblib":
        return parallel_config(n_jobs=2)
    return on_cluster(request.getfixturevalue("cluster").scheduler_address)


def fatal():
    """A job that kills any worker, which it knows by not being this process."""
    here = os.getpid()
    return lambda: "here" if os.getpid() == here else os._exit(1)


def test_quick_jobs_start_no_workers_and_one_that_is_not_asked_for_is_not_run(sent):
    assert set(each([os.getpid] * 50)) == {os.getpid()}
    with ahead({"a": lambda: "listed", "b": lambda: 1 / 0}):
        assert [take("a", str), take("a", str), take("c", list)] == ["listed", "", []]
    assert not sent


@pytest.mark.parametrize(
    ("jobs", "seconds", "asked", "workers"),
    [(9, 3, None, 4), (3, 3, None, 3), (2, 3, None, 0), (1, 99, 4, 0), (9, 0, 2, 2), (9, 9, 1, 0)],
)
def test_workers_start_if_they_would_save_five_seconds(jobs, seconds, asked, workers, monkeypatch):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 4)
    with parallel_config(n_jobs=asked):
        assert getattr(parallel._workers(jobs, seconds, 1), "n_jobs", 0) == workers
        assert asked or not parallel._workers(jobs, seconds, 4)  # each already uses every core


@pytest.mark.slow
@pytest.mark.versions
def test_scenarios_are_those_of_a_serial_run_and_are_cached(model, serial, workers, sent):
    assert any("halfnormal(1)" in text for text in serial[-1])
    with workers:
        assert scenarios(model) == serial
        assert scenarios(model) == serial
    assert sent == [4]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["bayes", "ml"])
@pytest.mark.filterwarnings("error:The workers failed")
def test_leaving_one_out_is_that_of_a_serial_run(method, workers, sent):
    fit = synthesize(studies(20), method=method, draws=500)
    with parallel_config(n_jobs=1):
        expected = fit.influence()
    with workers:
        assert_frame_equal(fit.influence(), expected, check_exact=True)
    assert sent == [2]


@pytest.mark.slow
def test_a_workers_warnings_and_errors_come_in_their_turn(workers):
    def refuse():
        warnings.warn("last words", DxeconWarning, stacklevel=1)
        raise FitError("no estimate")

    with workers, warnings.catch_warnings(record=True, action="always") as raised:
        results = each([os.getpid, refuse, partial(warnings.warn, "never reached")])
        assert next(results) != os.getpid() and not raised
        with pytest.raises(FitError) as error:
            next(results)
    assert str(error.value) == "no estimate"
    assert [(str(one.message), one.category) for one in raised] == [("last words", DxeconWarning)]


@pytest.mark.slow
def test_a_scenario_that_a_worker_cannot_fit_is_refused_as_it_is_here(model, cluster, cli, sent):
    path = model.with_name("hopeless.yaml")
    perfect = studies(8).assign(fn=0)
    perfect.to_csv(model.with_name("perfect.csv"), index=False)
    hopeless = "  Hopeless: {review.studies: perfect.csv, review.method: ml}\n"
    path.write_text(MODEL.replace("  Dearer", hopeless + "  Dearer"))
    there = cli("check", path, "--scheduler", cluster.scheduler_address)
    here = cli("check", path)
    assert there[0] == here[0] == 3 and sent == [5]
    assert there[2].splitlines()[-1] == here[2].splitlines()[-1]
    assert "Error: In the scenario 'Hopeless'" in here[2]


@pytest.mark.slow
def test_a_worker_killed_during_a_fit_changes_nothing(
    model, serial, cluster, tmp_path, monkeypatch
):
    submit, mark = parallel._submit, tmp_path / "killed"

    def killing(call):
        def run():
            outcome = call()
            if not mark.exists():
                mark.touch()
                os._exit(1)
            return outcome

        return run

    monkeypatch.setattr(
        parallel, "_submit", lambda to, calls: submit(to, [*calls[:2], killing(calls[2]), calls[3]])
    )
    with on_cluster(cluster.scheduler_address):
        assert scenarios(model) == serial  # so with no warning that the workers failed
    assert mark.exists()


def programme(onset="beta(4, 96)", **sections):
    """Six schedules. People outlive its horizon, and a note says how many."""
    states = {
        "healthy": {"utility": 1, "to": {"diseased": "onset * age / 60", "healthy": "rest"}},
        "diseased": {"utility": "beta(5, 5)", "to": {"dead": "beta(2, 8)", "diseased": "rest"}},
        "cured": {"utility": 1, "to": {"cured": "rest"}},
        "dead": {"alive": False},
    }
    offer = {
        "markov": "course",
        "tracks": {"usual": {"pathway": "Stool", "from": "first", "every": "gap"}},
        "actions": {"treat": {"move": {"diseased": "cured"}}, "discharge": {}},
    }
    family = {"for": {"a": [60, 62], "b": [1, 2, 3]}, "with": {"first": "a", "gap": "b"}}
    stool = {"sensitivity": "beta(7, 3)", "specificity": 0.9, "persistence": "beta(4, 6)"}
    return Model(
        settings={"draws": 200},
        prevalence=0.2,
        parameters={"first": 60, "gap": 2, "onset": onset},
        markov={"course": {"start_age": 60, "cycles": 8, "states": states}},
        tests={"Stool": {**stool, "cost": "gamma(mean=10, se=1)"}},
        programmes={"nothing": {"markov": "course"}, "offer": offer},
        strategies={
            "None": {"programme": "nothing"},
            "From {a} every {b}": {**family, "programme": "offer"},
        },
        **sections,
    )


def told_and(work):
    """Every warning in order, and then what it gives or its error."""
    with warnings.catch_warnings(record=True, action="always") as raised:
        try:
            found = work()
        except InputError as error:
            found = str(error)
    return [str(one.message) for one in raised if one.category is DxeconWarning], found


def psa(model):
    run = evaluate(model)
    draws = run.evaluation.cost.tolist(), run.evaluation.qalys.tolist()
    return draws, run.incremental().table.to_csv(), run.ceac().table.to_csv()


def in_small_blocks(monkeypatch):
    monkeypatch.setattr(starts, "MOST_DRAWS", 70)
    monkeypatch.setattr(starts, "MOST_CONTINUOUS_DRAWS", 70)
    monkeypatch.setattr(valuing, "BLOCK", 1)
    monkeypatch.setattr(valuing, "LEAST_ROWS", 20)  # so that each block of draws has several
    monkeypatch.setattr(stages, "BLOCK", 10_000)
    monkeypatch.setattr(likelihood, "MOST_PARTICLES", 20)


@pytest.fixture
def eager(monkeypatch):
    """Any block is worth sending. This lists the error, or None, of each that comes back."""
    monkeypatch.setattr(parallel, "LEAST_SECONDS", 0)
    monkeypatch.setattr(parallel, "LEAST_BLOCK_SECONDS", 0)
    monkeypatch.setattr(parallel, "_forgone", 0)
    errors, send = [], parallel._send

    def noting(jobs, to):
        for key, outcome in send(jobs, to):
            errors.append(outcome.error)
            yield key, outcome

    monkeypatch.setattr(parallel, "_send", noting)
    return errors


def here_and_there(work, workers):
    with parallel_config(n_jobs=1):
        here = told_and(work)
    with workers:
        return here, told_and(work)


@pytest.mark.parametrize("case", ["programme", "faulty", "sick_sicker"])
def test_blocks_of_draws_give_what_all_at_once_do(case, monkeypatch):
    def totals():
        if case == "sick_sicker":
            model = load_model(CASES / case / "model.yaml")
        else:
            model = programme("uniform(0, 0.99)") if case == "faulty" else programme()
        run = evaluate(model, draws=200).evaluation
        return np.array([run.cost, run.qalys])

    told, whole = told_and(totals)
    in_small_blocks(monkeypatch)
    told_of_blocks, joined = told_and(totals)
    assert told_of_blocks == told
    if case == "faulty":
        assert joined == whole and " of 200" in whole
    else:
        np.testing.assert_allclose(joined, whole, rtol=1e-12)  # sums in another order


def test_short_blocks_start_workers_once_they_add_up(monkeypatch):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "_forgone", 0)
    assert not any(parallel._for_blocks(1000, 0.001) for _ in range(20_000))
    started = [bool(parallel._for_blocks(2, 1)) for _ in range(12)]
    assert started == [False] * 9 + [True] * 3  # 1 s now, and half a second from each before


def test_a_worker_has_the_draws_and_no_file_or_fit(model):
    run = evaluate(load_model(model)).evaluation
    contents = Packed(partial(list, [run.structure, run.scope])).contents
    # Two bytes alone turn up among the draws: this is the name in a text, in a CSV and pickled.
    names = (b"S0 2000", b"\nS0,", b"\x8c\x02S0")
    assert not any(text in contents for text in (*names, b"pandas", b"dxecon.synthesis"))
    structure, scope = pickle.loads(contents)()
    np.testing.assert_array_equal(scope["Scan.sensitivity"], run.scope["Scan.sensitivity"])
    with pytest.raises(NotSentError):
        structure.joint_inputs["review"].sample(Rows(500, 2))


def test_no_part_of_a_model_of_people_can_be_sent():
    structure = load_model(CASES / "markers" / "model.yaml").structure
    for part in (structure, structure.graph, structure.tests, structure.evidence):
        assert Packed(partial(id, part)).contents is None


@pytest.mark.slow
@pytest.mark.parametrize("is_compiled", [True, False])
def test_a_programmes_psa_is_that_of_a_serial_run(workers, eager, monkeypatch, is_compiled):
    in_small_blocks(monkeypatch)
    monkeypatch.setattr(valuing, "LEAST_COMPILED", (0, 0) if is_compiled else (np.inf, np.inf))
    here, there = here_and_there(lambda: psa(programme()), workers)
    assert there == here and any("still alive" in text for text in here[0])
    assert len(eager) >= 7 and not any(eager)  # the histories alone would make four


@pytest.mark.slow
def test_a_worker_killed_during_a_programmes_psa_changes_nothing(
    cluster, eager, tmp_path, monkeypatch
):
    in_small_blocks(monkeypatch)
    submit, mark = parallel._submit, tmp_path / "killed"

    def killing(call):
        if not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return call()

    monkeypatch.setattr(
        parallel, "_submit", lambda to, calls: submit(to, [partial(killing, calls[0]), *calls[1:]])
    )
    on_two = on_cluster(cluster.scheduler_address)
    here, there = here_and_there(lambda: psa(programme()), on_two)
    assert there == here  # so with no warning that the workers failed
    assert int(mark.read_text()) != os.getpid() and len(eager) >= 7 and not any(eager)


@pytest.mark.slow
@pytest.mark.parametrize("is_faulty", [False, True])
def test_scenarios_and_subgroups_on_workers_warn_and_fail_in_turn(is_faulty, workers, eager):
    changes = {
        "Dearer": {"Stool.cost": 20},
        "Slower": {"onset": "beta(1, 99)"},
        "Faster": {"onset": "uniform(0, 0.99)" if is_faulty else 0.3},
        "Older": {"course.start_age": 58},
    }
    groups = {f"Risk {p}": {"share": p, "prevalence": p} for p in (0.1, 0.3, 0.6)}

    def tables():
        run = evaluate(programme(scenarios=changes, subgroups=groups), draws=20)
        return [(own.table.to_csv(), own.notes) for own in (run.subgroups(), run.scenarios())]

    here, there = here_and_there(tables, workers)
    assert there == here and ("In the scenario 'Faster'" in here[1]) == is_faulty
    assert len(eager) == 5 and sum(map(bool, eager)) == is_faulty


@pytest.mark.slow
def test_a_calibrations_particles_have_the_same_likelihood_on_workers(workers, eager, monkeypatch):
    in_small_blocks(monkeypatch)
    calibration = load_model(CASES / "cdx2" / "model.yaml").structure.calibration
    particles = np.random.default_rng(1).standard_normal((4, 60))

    def twice():
        own = calibration.fitting().likelihood
        return own(particles).tolist(), own(-particles).tolist(), own.evaluations

    here, there = here_and_there(twice, workers)
    assert there == here and here[1][-1] == 120 and eager == [None] * 5


@pytest.mark.slow
def test_making_a_block_warns_and_fails_in_its_turn(workers, eager):
    def job(at):
        warnings.warn(f"making {at}", DxeconWarning, stacklevel=1)
        if at == 3:
            raise InputError("no fourth")
        return partial(warnings.warn, f"doing {at}", DxeconWarning)

    here, there = here_and_there(lambda: list(spread(map(job, range(9)), 9)), workers)
    assert there == here and here[0][-3:] == ["making 2", "doing 2", "making 3"]
    assert eager == [None] * 2


@pytest.mark.slow
def test_jobs_that_the_workers_cannot_finish_are_finished_here(workers, cluster):
    cluster.scheduler.allowed_failures = 0
    with workers, pytest.warns(DxeconWarning, match="The workers failed .* done here"):
        assert list(each([int, fatal(), list])) == [0, "here", []]


@pytest.mark.slow
def test_a_cluster_with_no_workers_is_not_waited_for(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(parallel, "NO_WORKER_SECONDS", 0.2)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        on_cluster(empty.scheduler_address),
        pytest.warns(DxeconWarning, match="The workers failed"),
    ):
        assert list(each([int, list])) == [0, []]


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, joblib, dxecon.parallel\n"
        "with joblib.parallel_config(n_jobs=2):\n"
        "    print(os.getpid() in dxecon.parallel.each([os.getpid] * 2))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "False\n"


def test_a_scheduler_that_does_not_answer_is_told_plainly(model, cli, monkeypatch):
    monkeypatch.setattr(parallel, "CONNECTION_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as closed:
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
    status, out, err = cli("run", model, "--scheduler", address)
    assert (status, out) == (2, "") and "no Dask scheduler answers there" in err


def test_a_scheduler_needs_the_extra(model, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = cli("synth", model.with_name("studies.csv"), "--scheduler", "unused")
    assert status == 2 and '".[cluster]"' in err


def test_above_100_studies_none_is_left_out_unless_asked(tmp_path, cli):
    studies(101).to_csv(tmp_path / "s.csv", index=False)
    options = "--method", "ml", "--draws", 100, "--out", tmp_path
    assert cli("synth", tmp_path / "s.csv", *options)[0] == 0
    assert "fit.influence()" in (tmp_path / "report.html").read_text("utf-8")
    assert not list(tmp_path.rglob("influence*"))
