import shutil

import pytest
from firefox import running_firefox


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("Firefox is not on the PATH")
    with running_firefox(program, tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    """A page in each browser."""
    if request.param == "chromium":
        yield request.getfixturevalue("page")
    else:
        yield (firefox := request.getfixturevalue("firefox"))
        faults, firefox.faults = firefox.faults, []
        assert not faults
