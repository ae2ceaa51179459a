import pytest


@pytest.fixture(scope="module")
def browser():
    from benchmarks.browser import chromium

    with chromium() as started:
        yield started
