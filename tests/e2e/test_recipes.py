"""The recipes' commands, run by a shell as the page has them."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tests.harness.deployment import environment

ROOT = Path(__file__).parents[2]


def run_recipe(deployment, name):
    """The output of the first command that holds some text, as a function of that text."""
    page = (ROOT / "docs" / "recipes.md").read_text()
    lines = "".join(re.findall(rf"^```sh {name}\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    lines = lines.replace("http://127.0.0.1:6066", deployment.start_worker().url).splitlines()
    env = environment(**deployment.settings)
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    script = "\nprintf '\\0'\n".join(lines)
    done = subprocess.run(
        ["bash", "-ec", script], env=env, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    outputs = list(zip(lines, done.stdout.split("\0"), strict=True))
    return lambda part: next(output for line, output in outputs if part in line)


def listed(table, column=1):
    rows = [line.split() for line in table.splitlines()]
    return [row[column] for row in rows[1 + next(n for n, r in enumerate(rows) if "─" in r[0]) :]]


def test_a_shop(deployment):
    output = run_recipe(deployment, "shop")
    home = listed(output("1 --scenario home"))
    assert "teapot" in home
    assert not {"teacup", "strainer"} & {*home}
    assert sum(item_id.startswith("apron") for item_id in home) == 1
    assert sorted(listed(output("buy-again"))) == ["saucer", "tea", "teacup"]
    assert listed(output("bought-together"), 0)[0] == "saucer"
    assert sorted(listed(output("--item lamp"))) == ["bulb", "mug"]
    after_login = [place["item_id"] for place in json.loads(output("users/4"))["items"]]
    assert "bulb" in after_login
    assert "lamp" not in after_login
    assert '"fields":{"title":' in output("tail")
    assert re.search(r"Catalog +10 items, of which 1 hidden", deployment.run("status").stdout)


def test_a_news_site(deployment):
    output = run_recipe(deployment, "news")
    assert sorted(listed(output("recommend 1"))) == ["bridge", "coach", "cup", "fares", "storm"]
    assert listed(output("--source new")) == ["storm", "bridge", "fares", "tram"]
    assert listed(output("similar"), 0)[0] == "fares"
    variant = re.search(r"variant (\w+)", output("front_page"))[1]
    assert re.search(rf"default +{variant} +1 +1 +1 ", output("palate report"))


def test_moderating_messages(deployment):
    output = run_recipe(deployment, "moderation")
    assert output("palate classify").startswith("spam")
    assert [m["message_id"] for m in json.loads(output("$api/review"))["messages"]] == ["m-7"]
    assert "42" in output("labels sources")
    assert re.search(r"\b1 label", output("labels undo"))
