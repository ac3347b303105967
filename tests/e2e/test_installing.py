import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.harness.deployment import environment

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_a_wheel_in_a_clean_environment_runs_the_demo(tmp_path):
    def run(*command):
        # The demo must ignore settings, so that it can never touch real servers.
        env = environment(kafka_url="not a url")
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "clean")
    run("clean/bin/pip", "wheel", "--no-deps", "--wheel-dir", ".", ROOT)
    [wheel] = tmp_path.glob("*.whl")
    top_level = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in top_level if "dist-info" not in name} == {"palate", "palate_service"}
    run("clean/bin/pip", "install", "--constraint", ROOT / "constraints.txt", wheel)

    _, *lists, tags = run("clean/bin/palate", "demo").split("\n\n")[:-1]
    assert "Carmilla" in lists[0]
    assert "Sherlock Holmes" in lists[-1]
    assert len({shown.partition("\n")[2] for shown in lists}) == 4
    assert (tags.count("-> spam"), tags.count("-> ham")) == (2, 2)
