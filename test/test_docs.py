"""The docs' links lead somewhere, and their commands are ones that `streamrig` takes."""

import argparse
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from streamrig_ros.config import SETTINGS

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(\w+\.md)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_commands_parse():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = [
        line for line in re.findall(r"^ *streamrig (\w+ [^\[\n]*)$", text, re.MULTILINE) if "--help" not in line
    ]
    assert len(commands) > 20
    for command in commands:
        name, *words = shlex.split(command, comments=True)
        if name in ("replay", "demo"):
            pytest.importorskip("rclpy")
        parser = argparse.ArgumentParser(prog=command)
        import_module(f"streamrig_ros.cli.{name}").add_arguments(parser)
        settings = getattr(parser.parse_args(words), "set", [])
        assert name == "train" or {setting.partition("=")[0] for setting in settings} <= SETTINGS.keys(), command
