"""A training process that is started early must not outlive its run."""

from trainer.training import process


def test_a_process_that_got_no_job_is_ended():
    with process.started_early():
        [(child, _)] = process._WAITING
        assert child.poll() is None
    assert child.poll() is not None
    assert not process._WAITING
