"""The examples in the library's page and docstrings run."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "library.md"


def test_the_pages_examples_run_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert "IF " in printed and "Accuracy: " in printed and "'amount' is numeric" in printed


@pytest.mark.parametrize("module", ["tskstream", "tskstream.sklearn", "tskstream.river"])
def test_docstring_examples_give_what_they_show(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted and not failed
