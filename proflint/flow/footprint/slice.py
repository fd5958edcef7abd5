"""The slice: the definitions that build a profiler, and the paths of calls that lead to them."""

from collections.abc import Iterable, Iterator

from proflint.flow.domain.hints import serves_tests_of
from proflint.flow.footprint.constructors import Vocabulary
from proflint.flow.footprint.index import Index
from proflint.syntax import ir
from proflint.syntax.outline import Definition


class Slice:
    def __init__(self, index: Index, vocabulary: Vocabulary, seeds: Iterable[tuple[Definition, str]]) -> None:
        self._index = index
        self._vocabulary = vocabulary
        self.routes: dict[Definition, set[str]] = {}
        """For each definition in the slice, the names by which it leads to a profiler."""
        self.callers: dict[Definition, dict[Definition, None]] = {}
        self.globals: set[tuple[str, str]] = set()
        """By file and name, those that are in the slice or may hold what it builds."""
        self.classes: set[Definition] = set()
        """Those with a method in the slice."""
        self.method_names: set[str] = set()
        pending = list(seeds)
        for definition, name in pending:
            routes = self.routes.setdefault(definition, set())
            is_news = name not in routes and (not routes or definition.kind != "function")
            routes.add(name)
            if is_news:
                # A test is no user: it need not profile anything, and says nothing of how the program does.
                callers = [
                    each
                    for each in self._callers(definition, name)
                    if not serves_tests_of(each[0].file, definition.file)
                ]
                self.callers.setdefault(definition, {}).update(dict.fromkeys(caller for caller, _ in callers))
                pending += callers

    def __contains__(self, definition: Definition) -> bool:
        return definition in self.routes or definition in self.classes

    def holds(self, code: ir.Code) -> bool:
        """Also for nested code, by whether it spells a name by which its definition leads to a profiler."""
        if code.definition:
            return code.definition in self
        routes = self.routes.get(code.outlined, ())
        return any(name in code.mentions.names or name in code.mentions.attributes for name in routes)

    def leads_on(self, code: ir.Code, call: ir.Call) -> bool:
        """Whether a call in this code may be one by which it leads to a profiler."""
        if call.name not in self.routes.get(code.outlined, ()):
            return False
        symbols = list(self._index.imported(code.outlined.file, tuple(ir.dotted(call.callee).split("."))))
        names = (self._vocabulary.canonical(".".join(each.path)) for each in symbols)
        return (
            not symbols
            or any(each.file for each in symbols)
            or any(name in self._vocabulary.constructors for name in names)
        )

    def _callers(self, definition: Definition, route: str) -> Iterator[tuple[Definition, str]]:
        mentions, file = definition.mentions, definition.file
        if definition.kind == "module":
            for name in sorted(mentions.bound_beside({route})):
                yield from self._users(file, name)
        elif definition.kind == "class":
            for name in ["__init__", *sorted(mentions.bound_beside({route}))]:
                yield from self._method_callers(definition, name)
        elif definition.owner:
            yield from self._method_callers(definition.owner, definition.name)
        else:
            yield from self._users(file, definition.name)
        for name in sorted(mentions.assigned_outside):
            yield from self._users(file, name)

    def _users(self, file: str, name: str) -> Iterator[tuple[Definition, str]]:
        self.globals.add((file, name))
        users = self._index.users(file, name)
        return (each for each in users if each[1] in each[0].mentions.names | each[0].mentions.attributes)

    def _method_callers(self, cls: Definition, name: str) -> list[tuple[Definition, str]]:
        """Its family's methods, and whatever uses an attribute of that name in a file that knows the class."""
        index = self._index
        family, classes = index.family(cls), index.descendants(cls)
        self.classes.update(classes)
        self.method_names.add(name)
        tops = [each.owner or each for each in classes]
        users = [user for top in tops for user in self._users(top.file, top.name)]
        outlines = [each.outline for each in family] + [each.outline for each, _ in users]
        outlines += [outline for top in tops for outline, _ in index.spellings(top.file, top.name)]
        callers = []
        for each in (each for outline in dict.fromkeys(outlines) for each in outline.mentioning(name)):
            chains = [chain for chain in each.mentions.chains if name in chain[1:]]
            is_related = each.owner in family
            if any(is_related or chain[:2] != (each.receiver, name) for chain in chains):
                callers.append((each, name))
        if name.startswith("__") and name.endswith("__"):
            return [each for each in callers if each[0].owner in classes] + users
        # What nothing in sight calls by name, or a framework calls, is set going by whoever builds the object.
        return callers + users if not callers or name in self._vocabulary.hooks or name == "forward" else callers
