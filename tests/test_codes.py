"""The codes of messages. conftest.py and `cli` check the code of every result in every test."""

import re

import pytest

from krm_reloader import ReloaderError, Result, stamp
from krm_reloader.codes import WARNINGS
from tests.support.codes import DOCUMENTED, find_undocumented, find_undocumented_lines
from tests.support.objects import Run, dump, error_of, load, resource_list, workload
from tests.support.programs import ROOT, cli

MISSING = dump(workload())


def test_silence_takes_exactly_the_documented_warnings():
    assert Run(MISSING, silence=DOCUMENTED["warning"]).results == ()
    assert list(WARNINGS) == DOCUMENTED["warning"]


def test_the_page_lists_no_code_that_the_package_has_lost():
    files = (path for path in (ROOT / "krm_reloader").rglob("*.py") if path.name != "codes.py")
    words = {word for path in files for word in re.findall(r"[\w-]+", path.read_text())}
    # A retired code stays listed, so that a config which silences or denies it still loads.
    assert set(DOCUMENTED["error"]) - words == {"checkout-converted"}


@pytest.mark.parametrize("code", ["", "not-on-the-page", "field-invalid"])
def test_the_checks_catch_a_warning_without_a_documented_code(code):
    warning = Result("warning", "message").with_code(code)
    assert find_undocumented([warning, Result("info", "message")]) == [warning]
    line = f"krm-reloader: {warning} [{code}]".removesuffix(" []")
    assert find_undocumented_lines(f"{line}\n") == [line]


def test_a_code_shows_on_stderr_in_results_and_in_the_api():
    done = cli(stdin=dump(resource_list(workload())))
    assert done.stderr.endswith(" [source-missing]\n")
    assert load(done.stdout)[0]["results"][0]["tags"] == {"code": "source-missing"}
    (result,) = stamp(MISSING).results
    assert (result.code, result._replace(line=1).code, len(result)) == (*["source-missing"] * 2, 7)


def test_silence_drops_a_warning_and_deny_fails_on_it():
    assert Run(MISSING, silence="source-missing").results == ()
    with pytest.raises(ReloaderError) as error:
        stamp(MISSING, {"deny": ["source-missing"], "silence": ["source-missing"]})
    assert [(r.severity, r.code) for r in error.value.results] == [("error", "source-missing")]


def test_silence_drops_no_error():
    assert "error" in error_of(MISSING, {"onMissing": "error", "silence": "source-missing"})


def test_an_unknown_code_gets_the_nearest():
    assert 'did you mean "source-missing"?' in error_of(MISSING, {"deny": "source-mising"})
