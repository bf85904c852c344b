"""The cache's folder is bounded, and is used only if it is the user's own."""

import os

from krm_reloader.render import store
from krm_reloader.render.store import open_store


def test_the_entries_that_were_used_least_recently_go_first(tmp_path, monkeypatch):
    monkeypatch.setenv("KRM_RELOADER_CACHE", str(tmp_path))
    monkeypatch.setattr(store, "MAX_BYTES", 35_000)
    cache = open_store()
    for key in "abc":
        cache.put(key, bytes(10_000))
    for entry in (cache.folder / "entries").iterdir():
        os.utime(entry, (1, 1))
    assert cache.get("a")
    assert cache.get("c")
    cache.put("d", bytes(10_000))
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c", "d"]


def test_many_runs_that_each_write_little_keep_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("KRM_RELOADER_CACHE", str(tmp_path))
    monkeypatch.setattr(store, "MAX_BYTES", 64 * 4096)
    for run in range(200):
        open_store().put(str(run), b"small")
    assert 64 <= len(list((open_store().folder / "entries").iterdir())) <= 64 + 4


def test_the_default_is_in_the_users_cache_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("KRM_RELOADER_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert open_store().folder.parent == tmp_path / "krm-reloader"


def test_a_folder_of_another_user_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("KRM_RELOADER_CACHE", str(tmp_path))
    open_store().put("a", b"theirs")
    other_user = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other_user)
    assert open_store().get("a") is None
