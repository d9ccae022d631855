import pytest


@pytest.fixture
def fbr(local_project):
    """Return the local project, because revising files needs no service."""
    return local_project
