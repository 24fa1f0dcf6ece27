"""Independent fits on workers give what a serial run gives. The studies are simulated."""

import os
import socket
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from pandas.testing import assert_frame_equal
from scipy.special import expit

from dxecon import DxeconWarning, FitError, evaluate, load_model, parallel, synthesize
from dxecon.parallel import ahead, each, on_cluster, take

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
