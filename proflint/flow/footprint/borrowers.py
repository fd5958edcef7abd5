"""Code outside a class's family whose `self` may still be one of its objects.

That is a function that is patched in, a subclass within a function or with a computed base, a mixin or a proxy. What
gives them all away is that they read an attribute which nothing of their own supplies.
"""

import builtins
from collections.abc import Iterator

from proflint.flow.domain.hints import serves_tests_of
from proflint.flow.footprint.index import Index, Symbol
from proflint.syntax.outline import Definition

_WITHOUT_ATTRIBUTES = ("abc", "typing")


def borrowers(index: Index, cls: Definition, attribute: str) -> Iterator[Definition]:
    for file in index.search.with_text([f"self.{attribute}"], index.search.with_word(attribute)):
        outline = None if serves_tests_of(file, cls.file) else index.outline(file)
        for each in outline.spelling(attribute) if outline else ():
            if each.owner not in index.family(cls) and _may_borrow(index, each, cls, attribute):
                yield each


def _may_borrow(index: Index, user: Definition, cls: Definition, attribute: str) -> bool:
    mentions, owner = user.mentions, user.owner
    if (
        not any(each[:2] == ("self", attribute) for each in mentions.chains)
        or attribute in mentions.assigned_attributes
    ):
        return False
    if owner is None or "class" in mentions.names or cls in (lineage := index.ancestors(owner)):
        return True
    if any(_supplies(each, attribute) for each in lineage):
        return False
    bases = [index.resolve(each.file, base) for each in lineage for base in each.bases]
    if any(each.named("__getattr__") for each in lineage) or any(_is_computed(index, each) for each in bases):
        return True
    if any(each.file is None and each.path[0] not in _WITHOUT_ATTRIBUTES for each in bases):
        return False  # A library's class may supply it.
    is_used = bool(index.users(owner.file, (owner.owner or owner).name))
    return is_used and not any(_supplies(each, attribute) for each in index.family(owner))


def _supplies(cls: Definition, attribute: str) -> bool:
    """By an assignment, a method of that name, or a dataclass's field."""
    methods = (each for each in cls.outline.spelling(attribute) if each.owner is cls)
    is_assigned = any(attribute in each.mentions.assigned_attributes for each in methods)
    return is_assigned or bool(cls.named(attribute)) or (cls.is_decorated and attribute in cls.mentions.names)


def _is_computed(index: Index, base: Symbol) -> bool:
    """Whether it is no class by name, and so may be any."""
    if base.file is None or (outline := index.outline(base.file)) is None:
        return False
    is_builtin = any(each in vars(builtins) and each not in outline.variables for each in base.path[:1])
    return not is_builtin and not index.definitions(base.file, base.path)
