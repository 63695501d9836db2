import os
from pathlib import Path

import pytest

os.environ["HF_HUB_OFFLINE"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
def shared():
    """The folder of real speech, reference features and the test network."""
    folder = os.environ.get("FEWVOX_TEST_DATA")
    if not folder:
        pytest.skip("needs real speech: set FEWVOX_TEST_DATA")
    return Path(folder).resolve()
