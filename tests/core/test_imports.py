"""A program loads only the parts that it uses."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import tenbri
import tenbri_claude_agent_sdk as adapter
import tenbri_claude_agent_sdk.testing as adapter_testing

LIBRARIES = {"anyio", "asyncio", "boto3", "claude_agent_sdk", "click", "cryptography", "http"}
LIBRARIES |= {"jinja2", "opentelemetry", "pyarrow", "rich", "sqlite3", "ssl", "subprocess"}


def loaded_by(code):
    program = f"import sys; before = {{*sys.modules}}\n{code}\nprint(*{{*sys.modules}} - before)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_importing_loads_none_of_it():
    assert loaded_by("import tenbri") <= {"tenbri", *loaded_by("import importlib")}


def test_a_first_write_loads_nothing_that_only_other_work_needs():
    loaded = loaded_by(
        "import tenbri; tenbri.init('audit').intent(principal='agent:a', action='b')"
    )

    assert LIBRARIES & loaded == set()
    others = ("tenbri._cli", "tenbri._report", "tenbri._server", "tenbri._views.view")
    assert [name for name in loaded if name.startswith(others)] == []


def test_type_checkers_see_the_names_that_are_exported():
    tree = ast.parse(Path(tenbri.__file__).read_text("utf-8"))
    declared = {
        ("." + node.module, name.asname)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.level
        for name in node.names
    }

    assert declared == {(at, name) for at, names in tenbri._EXPORTS.items() for name in names}
    assert all(getattr(tenbri, name).__name__ == name for name in tenbri.__all__)
    assert set(tenbri.__all__) <= set(dir(tenbri))


def test_the_errors_module_is_an_attribute_and_an_unknown_name_is_not():
    assert "tenbri.errors" in loaded_by("import tenbri; tenbri.errors.TenbriError")
    with pytest.raises(AttributeError, match="has no attribute 'int'"):
        _ = tenbri.int


@pytest.mark.parametrize("package", [tenbri, adapter, adapter_testing])
def test_every_public_signature_can_be_read(package):
    named = [getattr(package, name) for name in package.__all__]
    members = [it for each in named for _, it in inspect.getmembers(each, inspect.isfunction)]

    for function in filter(inspect.isfunction, named + members):
        assert str(inspect.signature(function)).startswith("(")
