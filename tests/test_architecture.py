import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import tanhbound

PACKAGE = Path(tanhbound.__file__).parent
# Each part may import only those before it.
ORDER = (
    "version limits errors deadlines files arithmetic theory graph polynomials analysis problem models proofs "
    "search sizing construction fitting figures api __init__ cli __main__"
).split()
FILES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}


def imports():
    for path, code in FILES.items():
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(code):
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


def test_no_files_import_each_other_however_indirectly():
    needs = {path: set() for path in FILES}
    for path, _, name in imports():
        found = [PACKAGE.parent.joinpath(*name[:end]).with_suffix(".py") for end in (len(name), len(name) - 1) if end]
        needs[path].update([each for each in found if each in FILES][:1])
    assert sum(map(len, needs.values())) > 1000
    TopologicalSorter(needs).prepare()


def test_each_class_has_a_name_of_its_own():
    names = Counter(
        node.name.lstrip("_") for code in FILES.values() for node in code.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_a_search_makes_and_changes_nothing_that_holds_a_proved_figure():
    proved = "Bound Enclosure Enclosed Polydiscs Certificate Solution Identity Layout Blueprint CertifiedBlock".split()
    holders = {"cover", "_cover", "norms", "samples", "_samples", "pinning", "discs", "enclosed"}
    for path, code in FILES.items():
        for node in ast.walk(code) if {"search", "fitting"} & set(path.relative_to(PACKAGE).parts) else ():
            assert not (isinstance(node, ast.Call) and getattr(node.func, "id", None) in proved), path
            if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
                assert not holders & {
                    getattr(each, "id", getattr(each, "attr", "")) for each in ast.walk(node.value)
                }, path


def test_the_page_on_the_architecture_names_each_folder_and_counts_the_trusted_lines():
    page = (Path(__file__).parent.parent / "docs" / "architecture.md").read_text(encoding="utf-8")
    assert [path.parent.name for path in FILES if f"{path.parent.name}/`" not in page] == []
    trusted = ORDER[: ORDER.index("proofs") + 1]
    lines = sum(
        path.read_text(encoding="utf-8").count("\n") for path in FILES if path.relative_to(PACKAGE).parts[0] in trusted
    )
    assert f"about {round(lines, -3):,} lines" in page
