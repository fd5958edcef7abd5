"""Which functions may reach a profiler, going by the names that they mention."""

from proflint.flow.interpreter.machine import Observations
from proflint.source.document import Document
from proflint.source.project import Project
from proflint.syntax import ir

_CONSTRUCTORS = frozenset({"profile", "emit_nvtx", "emit_itt", "PyTorchProfiler"})
_WATCHED = frozenset({"schedule", "tensorboard_trace_handler", "record_function"})


class HotCode:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._functions: dict[ir.Code, dict[ir.Code, None]] = {}
        self._names: dict[ir.Code, set[str]] = {}

    def functions(self, document: Document, module: ir.Code) -> dict[ir.Code, None]:
        """In source order."""
        if module not in self._functions:
            everything = module.walk()
            names = set(self._project.screen.hot_names(str(document.file)))
            aliases = {each.name for code in everything for each in code.imports if each.member in _WATCHED}
            hot: set[ir.Code] = set()
            pending = list(names)
            while pending:
                for code in module.functions_mentioning(pending.pop()):
                    hot.add(code)
                    if code.name not in names and not code.name.startswith("__"):
                        names.add(code.name)
                        pending.append(code.name)
            hot.update(code for name in _WATCHED | aliases for code in module.functions_mentioning(name))
            self._names[module] = names
            self._functions[module] = dict.fromkeys(code for code in everything if code in hot)
        return self._functions[module]

    def is_hot(self, document: Document, code: ir.Code) -> bool:
        return code in self.functions(document, code.module)

    def concerns(self, document: Document, module: ir.Code, cls: ir.Code) -> bool:
        """Whether a class has a hot method, or may inherit one."""
        hot = self.functions(document, module)
        return cls.name in self._names[module] or any(method in hot for method in cls.children)

    def has_unreached_call(self, seen: Observations, only_constructors: bool) -> bool:
        """Whether a pass ran past a call that may build a profiler."""
        for code, document in seen.documents.items():
            self.functions(document, code.module)
            names = _CONSTRUCTORS if only_constructors else self._names[code.module]
            if any(call.name in names and call not in seen.reached_calls for call in code.calls):
                return True
        return False
