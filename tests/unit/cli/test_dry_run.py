import json
import subprocess

from tests.harness.deployment import PALATE, environment

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_samples_are_json_in_utf_8_whatever_the_locale(tmp_path):
    no_redis = environment(redis_url=f"unix://{tmp_path}/absent")
    done = subprocess.run(
        [*PALATE, "import", "items", "-", "--dry-run"],
        input="id,title\n1,Zoë 🙂\n".encode(),
        env=no_redis | ASCII_LOCALE,
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    sample, summary = done.stdout.decode().splitlines()
    assert json.loads(sample)["title"] == "Zoë 🙂"
    assert summary == "Would send 1 items."
