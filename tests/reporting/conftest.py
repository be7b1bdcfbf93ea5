import pytest


@pytest.fixture(scope="module", autouse=True)
def few_rows_for_h():
    """For a bare function H costs the square of its rows, and would be most of these tests' time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("paribus.reporting.parts.interactions._H_ROWS", 100)
        yield
