"""Runs the docs' examples, a page at a time, and checks what the pages point to."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tanhbound

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def shell(script, folder):
    prelude = f'tanhbound() {{ "{sys.executable}" -m tanhbound "$@"; }}\npython() {{ "{sys.executable}" "$@"; }}\n'
    environment = os.environ | {"COLUMNS": "80", "PYTHONPATH": str(Path(tanhbound.__file__).parent.parent)}
    return subprocess.run(
        ["bash", "-c", prelude + script], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )


def words(text, exact):
    """The figures of a network depend on the machine's linear algebra, so there only the wording is compared."""
    return (text if exact else re.sub(r"-?[0-9][0-9.e-]*|─+", "#", text)).split()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "| jq" in page.read_text(encoding="utf-8") and not shutil.which("jq"):
        pytest.skip("jq is not installed")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for language, code in blocks(page):
        if "examples/train" in code and not all(map(importlib.util.find_spec, ("torch", "onnxscript"))):
            continue
        if language == "python":
            exec(code, {})
        elif language == "json":
            (tmp_path / "example.json").write_text(code)
            assert tanhbound.certify("example.json").certificate.tight
        elif language == "toml":
            (tmp_path / code.split()[1]).write_text(
                code, encoding="utf-8"
            )  # Its first line is a comment with its name.
        elif language == "sh":
            done = shell("set -eo pipefail\n" + code, tmp_path)
            assert (done.returncode, done.stderr) == (0, ""), code
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                exact = not re.match("tanhbound (fit|certify|build)", command)
                assert words(shell(command, tmp_path).stdout, exact) == words(shown, exact), command


def recipes():
    """Each command in the docs that runs tanhbound, and each script on the page of recipes."""
    for page in PAGES:
        for language, code in blocks(page):
            if language == "console":
                yield from re.findall(r"^\$ (.*\btanhbound .*)", code, re.MULTILINE)
            elif language == "sh" and page.name == "recipes.md":
                yield code
            elif language == "sh":
                yield from re.findall(r"^.*\btanhbound .*", code.replace("\\\n", ""), re.MULTILINE)


@pytest.mark.parametrize("printed", ["", '{"upper": 0, "rounding_error_bound": 0, "results": []}'], ids=["no", "json"])
def test_every_recipe_fails_when_one_of_its_commands_does(tmp_path, printed):
    """With no `pipefail`, as a reader would paste it. jq 1.6 accepts empty input, even under -e."""
    found = list(recipes())
    assert any("jq" in recipe for recipe in found)
    for recipe in found:
        for failing in range(1, recipe.count("tanhbound ") + 1):
            (tmp_path / "calls").write_text("")
            stand_in = f"tanhbound() {{ echo >> calls; printf '{printed}'; [ $(wc -l < calls) -ne {failing} ]; }}\n"
            done = subprocess.run(["bash", "-c", stand_in + recipe], cwd=tmp_path, capture_output=True, check=False)
            assert done.returncode != 0, recipe


def test_the_readme_shows_the_examples_as_they_are():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert (ROOT / "examples/heat.toml").read_text(encoding="utf-8") in readme
    scripts = "".join((ROOT / "examples" / name).read_text(encoding="utf-8") for name in ("formula.sh", "pinn.sh"))
    commands = re.findall(r"^(?:tanhbound|python) .*", scripts, re.MULTILINE)
    assert commands == re.findall(r"^\$ (.*)", readme, re.MULTILINE)[2:]


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text(encoding="utf-8").partition("## Docs")[2]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in table] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]


def test_the_map_of_equations_names_real_functions():
    names = re.findall(r"`([a-z]+)\.(\w+)`", (ROOT / "docs/proofs/equations.md").read_text(encoding="utf-8"))
    missing = [
        name for module, name in names[1:] if not hasattr(importlib.import_module(f"tanhbound.theory.{module}"), name)
    ]
    assert len(names) > 50 and missing == []
