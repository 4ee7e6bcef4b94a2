import os
import subprocess

import pytest


@pytest.fixture
def run(tmp_path):
    """Runs a program outside the checkout, with no path that leads back to it."""
    leading_back = "PYTHONPATH", "LD_LIBRARY_PATH", "TILEWORK_BUILD", "VIRTUAL_ENV"
    clean = {name: value for name, value in os.environ.items() if name not in leading_back}

    def run_program(*command, status=0, **variables):
        environment = clean | {name: str(value) for name, value in variables.items()}
        words = [*map(str, command)]
        result = subprocess.run(
            words, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout[-4000:] + result.stderr[-4000:]
        return result.stdout + result.stderr

    return run_program
