import pytest

from tests.annotate.person import Person
from tests.asking.loops import open_loop, photos
from tests.browser import browser, console_errors  # noqa: F401
from vcjax.annotate import serving

MARKUP = "<b>bold</b><img src=x>"


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One page's address, its loop, and a second loop that reads what reaches the disk."""
    folder, examples = tmp_path_factory.mktemp("page"), photos(8, [f"{MARKUP}{index}" for index in range(8)])
    served, disk = (open_loop(folder, examples, part=MARKUP) for _ in range(2))
    with serving(served) as address:
        yield address, served, disk


@pytest.fixture
def disk(server):
    return server[2]


@pytest.fixture
def person(browser, server, disk):  # noqa: F811
    """Someone at a page that has no answers yet. Its photos are 200 wide and 100 high."""
    yield Person(browser, server[0])
    errors = [error for error in console_errors(browser) if "Failed to load resource" not in error]
    browser.get("about:blank")
    origin = server[0].partition("/?")[0]
    browser.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "local_storage"})
    for _ in disk.history().log:
        disk.undo()
    assert not errors
