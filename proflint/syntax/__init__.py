"""Turns source text into the small tree that the flow analysis runs. Only this package imports libcst."""

from proflint.syntax.errors import ParseError
from proflint.syntax.parser import parse, validate
from proflint.syntax.stack import with_deep_stack

__all__ = ["ParseError", "parse", "validate", "with_deep_stack"]
