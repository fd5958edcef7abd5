"""Reads the folders that a file adds to `sys.path`, where its own text says which.

Imports are resolved before anything is run, so the paths are read from the syntax.
"""

from proflint.flow.domain import paths
from proflint.flow.domain.limits import DEEPEST_CONFIG
from proflint.syntax import ir


def added_folders(module: ir.Code, file: str) -> tuple[list[str], list[str]]:
    """Returns the folders that a module puts at the front, and those that it appends. They may be relative."""
    known = {"__file__": file}
    inserted: list[str] = []
    appended: list[str] = []
    for node in sorted(ir.within(*module.body.statements), key=lambda part: getattr(part, "start", 0)):
        if isinstance(node, ir.Assign) and node.value and (path := _path(node.value, known)):
            known.update({target.id: path for target in node.targets if isinstance(target, ir.Name)})
        elif isinstance(node, ir.Call) and node.arguments and (path := _path(node.arguments[-1].value, known)):
            if ir.dotted(node.callee) == "sys.path.insert":
                inserted.insert(0, path)
            elif ir.dotted(node.callee) == "sys.path.append":
                appended.append(path)
    return inserted, appended


def _path(expr: ir.Expr, known: dict[str, str]) -> str | None:
    """Evaluates an expression to a path, or to None. `known` has the variables that hold one."""
    match expr:
        case ir.Constant(value=str() as text):
            return text
        case ir.Name():
            return known.get(expr.id)
        case ir.Attribute(name="parent"):
            return paths.evaluate("parent", [_path(expr.owner, known)])
        case ir.Subscript(owner=ir.Attribute(name="parents") as parents, index=ir.Constant(value=int() as level)):
            path = _path(parents.owner, known)
            for _ in range(min(level + 1, DEEPEST_CONFIG)):
                path = paths.evaluate("parent", [path])
            return path
        case ir.Binary():
            return paths.evaluate(expr.operator, [_path(expr.left, known), _path(expr.right, known)])
        case ir.FormattedText(has_format_spec=False):
            return paths.evaluate("text", [_path(part, known) for part in expr.parts])
        case ir.Call() if paths.is_operation(expr.name):
            receiver = _path(expr.callee.owner, known) if isinstance(expr.callee, ir.Attribute) else None
            operands = [_path(argument.value, known) for argument in expr.arguments]
            return paths.evaluate(expr.name, [receiver, *operands] if receiver else operands)
    return None
