"""What `explain` says where the input shows only a part."""

import pytest

from tests.support.objects import config_map, secret, workload
from tests.support.reporting import data_on, helm_release, report_on, table


@pytest.mark.parametrize(
    ("key", "verdict"),
    [("subscription", "unknown"), ("description", "unknown"), ("initScript", "yes")],
)
def test_only_a_key_that_is_named_as_a_script_counts_as_one(key, verdict):
    assert data_on(config_map(data={key: "${NAME}"}), workload())["canRemoveController"] == verdict


def test_a_value_that_looks_like_a_reference_is_named_by_its_field_alone():
    shown = table(report_on(helm_release(existingSecret="hunter2"), secret(), edition=2))
    assert "not in the input: spec.values.existingSecret" in " ".join(shown.split())
    assert "hunter2" not in shown
