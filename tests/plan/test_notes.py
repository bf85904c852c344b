"""The notes on a plan as a whole."""

from krm_reloader.plan.change import join_plans
from krm_reloader.plan.output.sections import list_notes


def test_an_unseen_object_of_two_clusters_is_named_once():
    plan = join_plans([])._replace(unseen_objects=["HelmRelease a", "HelmRelease a"])
    assert "2 objects (HelmRelease a);" in list_notes(plan)[0]
