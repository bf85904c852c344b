"""What a plan says about a source that another app applies."""

from tests.support.argocd_repos import Repository, config_map, deployment
from tests.support.flux_repos import kustomization
from tests.support.objects import dump
from tests.support.programs import require


def test_a_plan_warns_of_no_race_where_flux_orders_the_apps(tmp_path):
    require("kustomize")
    files = {"settings/cm.yaml": config_map(), "web/web.yaml": deployment()}
    settings, web = (kustomization(name, targetNamespace="shop") for name in ("settings", "web"))
    repository = Repository(tmp_path, files | {"clusters/a/apps.yaml": dump(settings, web)})
    repository.write({"settings/cm.yaml": config_map(mode="new")})
    repository.run("stamp")
    assert "new pods can start before" in repository.run("plan").stdout
    web["spec"]["dependsOn"] = [{"name": "settings"}]
    repository.write({"clusters/a/apps.yaml": dump(settings, web)})
    assert "new pods can start before" not in repository.run("plan").stdout
