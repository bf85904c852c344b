"""The bundle of a repository's small entries saves time, and never changes a value."""

import pytest

from krm_reloader.render.entries import Entries
from krm_reloader.render.store import Store, open_store

SMALL = {f"key-{number}": [number] for number in range(20)}


def run(saved=None, loaded=(), *, repository="fleet", is_lasting=True):
    entries = Entries(open_store())
    with entries.bundle(repository):
        found = {key: entries.load(key) for key in loaded}
        for key, value in (saved or {}).items():
            entries.save(key, value, is_lasting=is_lasting)
    return found


@pytest.fixture
def calls(monkeypatch):
    """The first word of each key that the store was asked to get or to put."""
    made = []
    for name in ("get", "put"):
        real = getattr(Store, name)

        def spy(store, key, *data, name=name, real=real):
            made.append((name, key.split()[0]))
            return real(store, key, *data)

        monkeypatch.setattr(Store, name, spy)
    return made


def test_a_later_run_reads_one_file_and_one_more_for_each_large_value(calls):
    values = SMALL | {"large": "x" * 100_000}
    run(values)
    calls.clear()
    assert run(loaded=values) == values
    assert calls == [("get", "bundle"), ("get", "build")]


def test_one_new_value_does_not_rewrite_the_bundle_and_is_found(calls):
    run(SMALL)
    calls.clear()
    run({"new": [1]}, SMALL)
    assert ("put", "bundle") not in calls
    assert run(loaded=["new"]) == {"new": [1]}


def test_a_changed_value_replaces_the_bundled_value():
    run(SMALL)
    run({"key-0": ["changed"]}, SMALL)
    assert run(loaded=SMALL) == SMALL | {"key-0": ["changed"]}


def test_a_value_for_one_run_is_in_no_bundle():
    run(SMALL, is_lasting=False)
    assert run(loaded=SMALL) == dict.fromkeys(SMALL)


def test_a_repository_with_no_bundle_finds_the_values_of_another():
    run(SMALL)
    assert run(loaded=SMALL, repository="fork") == SMALL
