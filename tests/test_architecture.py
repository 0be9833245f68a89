"""The import rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
AUDIT_STEPS = ROOT / "repro/running/worker/auditing"
BUILDS = ["sources", "pythons", "slim", "cache", "net"]


def imports(path):
    """Absolute imports, wherever in the file they are."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def sources(folder):
    """Never none, so that a folder which has moved cannot pass for a clean one."""
    found = sorted((ROOT / folder).rglob("*.py"))
    assert found, folder
    return found


def module_of(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def packages(files):
    return {name.partition(".")[0] for file in files for name in imports(file)} - sys.stdlib_module_names


def documented_layers():
    rows = re.findall(
        r"^\| `(\w+)/` \|.*\|(.*)\|$", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE
    )
    return {name: set(re.findall(r"`(\w+)`", allowed)) for name, allowed in rows}


def test_the_page_names_every_package_and_imports_point_down_it():
    layers = documented_layers()
    assert set(layers) == {file.parent.name for file in ROOT.glob("repro/*/__init__.py")}
    for place, (name, allowed) in enumerate(layers.items()):
        assert allowed <= set(list(layers)[place + 1 :]), name


@pytest.mark.parametrize("layer", documented_layers())
def test_a_package_imports_only_what_the_page_allows(layer):
    layers = documented_layers()
    for file in sources(f"repro/{layer}"):
        used = {name.split(".")[1] for name in imports(file) if name.startswith("repro.")}
        assert used & layers.keys() <= layers[layer] | {layer}, file
        assert not used & {"fixes", "issues"}, file


def test_the_tool_never_imports_torch():
    assert "torch" not in packages(file for file in sources("repro") if AUDIT_STEPS not in file.parents)


def test_importing_the_package_loads_nothing_else():
    """`repro.fixes` comes through it on Python 3.7."""
    code = "import sys; before = set(sys.modules); import repro; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, text=True, check=True)
    assert [name for name in loaded.stdout.split() if name.startswith("repro")] == ["repro"]


def test_what_runs_beside_torch_stands_alone():
    assert packages(sources("repro/running/worker")) == {"torch"}
    assert packages(sources("issues")) <= {"torch", "numpy"}
    assert packages(sources("fixes")) <= {"torch", "triton"}


@pytest.mark.parametrize("layer", ["search", "criteria"])
def test_deciding_does_no_input_or_output(layer):
    used = {name.partition(".")[0] for file in sources(f"repro/{layer}") for name in imports(file)}
    assert not used & {"io", "os", "pathlib", "random", "subprocess", "time"}


def test_no_modules_import_each_other_even_lazily():
    files = {module_of(file): file for file in sources("repro")}
    graph = {
        module: {name if name in files else name.rpartition(".")[0] for name in imports(file)} - {module}
        for module, file in files.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= files.keys()


@pytest.mark.parametrize("folder", BUILDS)
def test_the_folders_of_builds_import_only_those_below(folder):
    used = {
        name.split(".")[2]
        for file in sources(f"repro/builds/{folder}")
        for name in imports(file)
        if name.startswith("repro.builds.")
    }
    assert not used & {"provider", *BUILDS[: BUILDS.index(folder)]}


def test_help_loads_no_heavy_library():
    code = "import sys, repro.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, text=True, check=True)
    assert not {"rich", "numpy", "matplotlib", "requests", "git", "distributed"} & set(loaded.stdout.split())
