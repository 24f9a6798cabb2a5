"""Which runner and how many processes a job gets."""

import pytest

from components.base import cores, jobs
from components.base.cores import TimeEstimate
from components.base.runners import DASK_RUNNER, beam_options, check_options
from schemas.errors import InputError

FOUR = ["--direct_num_workers=4", "--direct_running_mode=multi_processing"]


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(cores, "usable_cores", lambda: 4)


@pytest.mark.parametrize(
    ("given", "forecast", "added"),
    [
        ([], TimeEstimate(100, 100), FOUR),
        ([], TimeEstimate(25, 25), []),
        ([], TimeEstimate(100, 380), []),
        (["--direct_num_workers=1"], TimeEstimate(100, 100), []),
        (["--runner=FlinkRunner"], TimeEstimate(100, 100), []),
    ],
)
def test_every_core_is_taken_only_where_it_pays_and_the_user_left_it_open(given, forecast, added):
    options = beam_options(given)
    assert jobs.Jobs(options).options(forecast) == options + added


def test_a_map_is_forecast_from_its_second_piece_and_keeps_its_order(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(jobs, "timed", lambda work: work() or TimeEstimate(3, 2))
    monkeypatch.setattr(jobs, "worker_options", lambda forecast: asked.append(forecast) or [])
    assert jobs.Jobs(beam_options([])).map(abs, range(-12, 0), str(tmp_path)) == [*range(12, 0, -1)]
    assert asked == [TimeEstimate(30, 20)]


@pytest.mark.parametrize(("given", "count"), [([], 0), (["--direct_num_workers=1"], 1)])
def test_a_few_pieces_need_no_job_unless_the_user_chose_the_workers(tmp_path, given, count):
    class Counting(jobs.Jobs):
        started = 0

        def pipeline(self, forecast):
            self.started += 1
            return super().pipeline(forecast)

    counting = Counting(beam_options(given))
    assert counting.map(abs, [-2, -1], str(tmp_path)) == [2, 1]
    assert counting.started == count


@pytest.mark.parametrize("runner", ["DataflowRunner", "FlinkRunner", "SparkRunner"])
def test_another_runners_flags_pass_through_untouched(runner):
    given = [f"--runner={runner}", "--some_flag_of_its_own=a b"]
    check_options(given)
    assert beam_options(given) == beam_options(given, is_tfx_job=True)
    assert beam_options(given)[:2] == given


def test_dask_goes_by_its_short_name_and_leaves_tfxs_jobs_here():
    assert f"--runner={DASK_RUNNER}" in beam_options(["--runner=dask"])
    assert beam_options(["--runner=dask"], is_tfx_job=True) == beam_options([])


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--runner=Flank", "Beam refuses its flags"),
        ("--direct_num_workers=many", "invalid int value"),
        ("--direct_workers=2", "Did you mean"),
    ],
)
def test_a_wrong_flag_is_named(flag, message):
    with pytest.raises(InputError, match=message):
        check_options([flag])
