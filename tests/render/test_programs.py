"""How the end of a renderer is reported."""

import pytest

from krm_reloader.render.programs import ProgramError, scratch
from krm_reloader.results import ReloaderError


def test_a_program_that_is_killed_gives_no_verdict_on_the_app():
    with scratch(10) as private, pytest.raises(ReloaderError, match="signal 9") as killed:
        private.run(private.folder, "sh", ["-c", "kill -9 $$"])
    assert not isinstance(killed.value, ProgramError)
