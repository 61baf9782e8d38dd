import ast
from pathlib import Path

import tanhbound

PACKAGE = Path(tanhbound.__file__).parent
# Each part may import only those before it.
ORDER = (
    "version limits errors deadlines files arithmetic theory formulas analysis problem composing sizing "
    "catalogue networks proofs certificates solutions construction fitting figures api __init__ cli __main__"
).split()


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, part, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_run_one_way():
    upward = [
        (path.name, name)
        for path, part, name in imports()
        if name[0] == "tanhbound" and ORDER.index((*name, "__init__")[1]) > ORDER.index(part)
    ]
    assert upward == []


def test_one_module_imports_mpmath():
    assert {path.name for path, _, name in imports() if name[0] == "mpmath"} == {"enclosures.py"}


def test_no_folder_hides_a_public_name():
    assert not set(ORDER) & set(tanhbound.__all__)
    assert all(hasattr(tanhbound, name) for name in tanhbound.__all__)


def test_nothing_can_execute_text():
    calls = {
        node.func.id
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    }
    assert "len" in calls and not calls & {"eval", "exec", "compile"}


def test_the_code_that_proves_imports_nothing_that_steers():
    trusted = {"limits", "errors", "deadlines", "arithmetic", "theory", "formulas", "analysis", "problem", "proofs"}
    used = {name[1] for _, part, name in imports() if part == "proofs" and name[0] == "tanhbound"}
    assert "formulas" in used and used <= trusted


def test_the_manual_names_every_file_that_proves():
    page = (Path(__file__).parent.parent / "docs" / "architecture.md").read_text(encoding="utf-8")
    files = [path.stem for path in (PACKAGE / "proofs").glob("[a-z]*.py")]
    assert len(files) > 10 and [name for name in files if f"`{name}`" not in page] == []
