import shutil

import pytest

from galleries import gallery_at, others, speech


@pytest.fixture(scope="session")
def six_people(tmp_path_factory):
    path = tmp_path_factory.mktemp("gallery") / "six.fewvox"
    gallery_at(path).enrol(speech(range(6)), recipe="normalised", background=others())
    return path


@pytest.fixture
def gallery(six_people, tmp_path):
    """A copy of a gallery of six, which a test may change."""
    return gallery_at(shutil.copy(six_people, tmp_path / "people.fewvox"))
