import pytest

from fewvox.synthetic import speech_clips


@pytest.fixture(scope="session")
def enrol():
    return speech_clips(5, 2, seconds=2.0)


@pytest.fixture(scope="session")
def test():
    return speech_clips(5, range(2, 5), seconds=2.0)
