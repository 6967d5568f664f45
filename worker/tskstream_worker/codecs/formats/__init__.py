"""The wire formats of input messages, a module each. All give what JSON would.

A format that Schema Registry describes has a function `reader(schema, references)`, and a line in
`READERS` in registry/parser.py.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

# Raises ValueError for a bad message. The error's text is logged, so it must quote no value.
Read: TypeAlias = Callable[[bytes], Any]
