"""The manual's commands, settings and links."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from palate.recommend.lists.scenarios import scenarios_from_toml
from palate_service.settings.loading import settings_from
from palate_service.settings.reference import reference

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, label):
    return re.findall(rf"^```{label}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run_block(deployment, page, label, folder):
    """Each command's output, by command. The block's files are found in the folder."""
    [block] = blocks(ROOT / page, label)
    outputs = {}
    for line in block.splitlines():
        _, *words = shlex.split(line, comments=True)
        arguments = [folder / word if (folder / word).is_file() else word for word in words]
        outputs.setdefault(words[0], []).append(deployment.run(*arguments).stdout)
    return {command: "".join(parts) for command, parts in outputs.items()}


def test_the_tour_runs(deployment):
    deployment.start_worker()
    shown = run_block(deployment, "docs/commands.md", "sh tour", ROOT)
    assert "like Treasure Island" in shown["recommend"]
    assert "Carmilla" not in shown["recommend"]
    assert "vampire" in shown["profile"]
    assert "Pride and Prejudice" in shown["similar"]
    assert shown["classify"].startswith("spam")
    assert shown["tail"].startswith('reader\t{"user_id":"reader"')
    assert shown["dead-letters"] == "No dead letters.\n"


@pytest.mark.slow
def test_the_readmes_own_data_steps_run_on_files_as_downloaded(deployment, data):
    deployment.start_worker()
    shown = run_block(deployment, "README.md", "sh own-data", data / "raw")
    assert len(re.findall(r"\(\d{4}\)", shown["recommend"])) >= 10
    assert shown["classify"].startswith("spam")


def test_the_settings_page_is_current():
    rewrite = "python -m palate_service.settings.reference > docs/settings.md"
    assert (ROOT / "docs/settings.md").read_text() == reference(), rewrite


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")])
def test_every_toml_example_is_valid(text):
    values = tomllib.loads(text)
    assert settings_from(values) != settings_from({})


def test_every_example_of_scenarios_is_valid():
    assert all(map(scenarios_from_toml, blocks(ROOT / "docs/scenarios.md", "toml scenarios")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
