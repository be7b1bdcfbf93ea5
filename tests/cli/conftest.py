import pytest

from paribus.cli import model_files


@pytest.fixture
def real_trial():
    """Native model files are first loaded in a new process, as they are for users."""


@pytest.fixture(autouse=True)
def _spare_the_trial(request, monkeypatch):
    """A new process costs seconds, and a sound file gives the same result without it."""
    if "real_trial" not in request.fixturenames:
        monkeypatch.setattr(model_files, "try_in_subprocess", lambda form, path: None)
