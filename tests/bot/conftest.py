import pytest

from tests.support.browser import BROWSERS, launched


@pytest.fixture(scope="module", params=BROWSERS)
def new_page(request):
    with launched(request.param) as new_page:
        yield new_page
