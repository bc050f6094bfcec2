from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

DATA = Path(__file__).parent / "data"
REFERENCE = Path(__file__).parents[2] / "shared" / "reference"


@pytest.fixture
def reference_file():
    """Find a data file; third-party ones are not in the repository, so their tests may skip."""

    def find(name):
        for folder in (DATA, REFERENCE):
            if (folder / name).exists():
                return folder / name
        pytest.skip(f"{name} is reference material that does not ship with mixsim")

    return find
