"""The manual's examples run, its links hold, and it names every option."""

import re
import shlex
from dataclasses import fields, is_dataclass
from pathlib import Path

import matplotlib
import pytest
import typer.main

import shrinkage
from shrinkage.cli import app
from shrinkage.workflow.model_file import Saved

ROOT = Path(__file__).parent.parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
TEXT = {name: path.read_text("utf-8") for name, path in PAGES.items()}


@pytest.mark.parametrize(
    "page", [name for name in sorted(TEXT) if re.search("```(python|console)", TEXT[name])]
)
def test_examples_run(page, tmp_path, monkeypatch, cli):
    matplotlib.use("Agg")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", TEXT[page], re.S)), {})
    for command in re.findall(r"^\$ shrinkage (.*)", TEXT[page], re.M):
        status, out, error = cli(*shlex.split(command))
        assert status == 0 and out, error


@pytest.mark.parametrize("page", sorted(TEXT))
def test_links_lead_to_what_they_name(page):
    for label, link, anchor in re.findall(r"\[([^\]]*)\]\((?!http)([^)#]*)#?([^)]*)\)", TEXT[page]):
        target = PAGES[page].parent / (link or page)
        assert target.exists(), link
        if target.suffix == ".py":
            assert re.search(rf"(def|class) {label.strip('`')}\b", target.read_text("utf-8")), label
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower(), anchor


def test_every_flag_is_documented():
    commands = typer.main.get_command(app).commands.values()
    flags = {
        flag
        for command in commands
        for option in command.params
        for flag in option.opts
        if flag[0] == "-"
    }
    assert len(flags) > 40 and not flags - set(re.findall(r"--[a-z0-9-]+", TEXT["command-line.md"]))


def test_every_name_option_and_field_is_documented():
    classes = [getattr(shrinkage, name) for name in shrinkage.__all__]
    options = {
        f.name
        for each in classes
        if is_dataclass(each) and hasattr(each, "fit")
        for f in fields(each)
    }
    spans = re.findall(r"(`+)([^`]+)\1", TEXT["python.md"] + TEXT["switching.md"])
    code = " ".join(text for _, text in spans)
    assert not {*shrinkage.__all__, *options} - set(re.findall(r"\w+", code))
    assert not set(Saved.__struct_fields__) - set(re.findall(r"`(\w+)`", TEXT["model-format.md"]))
