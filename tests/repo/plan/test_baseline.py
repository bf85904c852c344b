from tests.support.baselines import InPostRenderer, InStampsFile, config
from tests.support.releases import release


def plan(repository, *arguments):
    repository.stamp(*arguments)
    printed = " ".join(repository.run("plan").stdout.split())
    restarts = [name for name, answer in repository.restarts().items() if answer != "no"]
    repository.commit()
    return restarts, printed


def test_a_plan_follows_a_workload_into_the_baseline_and_out_of_it(tmp_path):
    repository = InStampsFile(tmp_path)
    restarts, printed = plan(repository, "--no-restart")
    assert (restarts, "The baseline file now records the config of 1 workload" in printed) == (
        [],
        True,
    )
    repository.edit(repository.source, "red", "blue")
    restarts, printed = plan(repository)
    assert (restarts, "it is removed from the baseline" in printed) == (["web"], True)
    repository.edit(repository.source, "blue", "green")
    restarts, printed = plan(repository, "--no-restart")
    assert (
        restarts,
        "the baseline file records that the workload already runs with" in printed,
    ) == (
        [],
        True,
    )
    repository.edit(repository.source, "green", "blue")
    restarts, printed = plan(repository)
    assert (restarts, "a stamp, which restarts it" in printed) == (["web"], True)


def test_a_plan_shows_no_restart_for_a_new_edition(tmp_path):
    repository = InPostRenderer(tmp_path, release(values={"from": "cfg"}), files=config(2))
    repository.stamp()
    repository.commit()
    repository.write(config(3))
    assert plan(repository, "--no-restart")[0] == []
