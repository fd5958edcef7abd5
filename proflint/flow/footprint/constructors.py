"""The places that build a profiler, a schedule or a handler. Nothing else is a starting point."""

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence

from msgspec import Struct

from proflint.flow.footprint.index import Index
from proflint.syntax.outline import Definition

_CALLED_OR_HANDED_ON = r"\b{0} *\(|(?:[=:]|^|\b(?:return|else|or|partial *\(|getattr *\()) *[\w.]*\b{0}\b(?! *\.)"
"""Unlike one that is compared with, or listed."""
_UNENTERED_LABEL = r"(?:^|[;:]) *(?:\w+\.)*{0}\(|@(?:\w+\.)*{0} *$|\bwith\b(?=.*\b{0}\b).*\band\b"
"""Called and dropped, a decorator without a name, or one side of `with a and b`."""


class Vocabulary(Struct, frozen=True):
    """What to look for, as the library models spell it."""

    canonical: Callable[[str], str]
    constructors: Mapping[str, str]
    """Each with the keyword that it needs to set profiling up, if any."""
    methods: Mapping[str, str]
    """By package, a method of one of its objects that opens a profiler."""
    label: str
    patterns: Sequence[tuple[str, re.Pattern[str]]]
    """The text of a file with a constructor or such a method names one of these packages, and matches its pattern."""
    hooks: frozenset[str]
    """The methods that a framework calls."""
    listeners: frozenset[str]
    """The bases of the classes on which it calls them."""
    trainers: tuple[str, ...]
    """How the names of the classes that call them end."""
    servers: tuple[str, ...]
    """The packages whose decorators make a function the handler of a request."""
    namespaces: Mapping[str, Container[str]]
    """The modules of which every name is known."""


def _may_have_one(text: str, vocabulary: Vocabulary) -> bool:
    """Most files that speak of a profiler only label a block, or mean one of their own."""
    label = vocabulary.label.rpartition(".")[2]
    lines = _lines_with(label, text)
    is_unentered = re.search(_UNENTERED_LABEL.format(label) + rf"|{label}\s+as\b|@.*#", lines, re.MULTILINE)
    return bool(is_unentered) or any(
        package in text and pattern.search(text) for package, pattern in vocabulary.patterns
    )


def _lines_with(word: str, text: str) -> str:
    return "\n".join([each.strip() for each in text.splitlines() if word in each]) if word in text else ""


def _is_a_local(chain: tuple[str, ...], user: Definition) -> bool:
    """Such as a flag called `profile`, which hides the import. One that is called may hold the real thing."""
    if user.kind != "function" or len(chain) > 1 or chain in user.mentions.calls or user.mentions.has_imports:
        return False
    return chain[0] in user.parameters or chain[0] in user.mentions.bound_beside()


def find_constructors(index: Index, file: str, vocabulary: Vocabulary) -> Iterator[tuple[Definition, str]]:
    """Each definition with one, and the name under which it has it. That may be in a file that imports it from here."""
    document = index.project.document(file)
    outline = index.outline(file) if document and _may_have_one(document.text, vocabulary) else None
    if outline is None:
        return

    def library_names(chain: tuple[str, ...]) -> Iterator[str]:
        symbols = index.imported(file, chain)
        return (vocabulary.canonical(".".join(each.path)) for each in symbols if each.file is None)

    watched = {name.rpartition(".")[2] for name in (*vocabulary.constructors, vocabulary.label)}
    aliases = [
        alias for alias, each in outline.imports.items() if {each[0].member, each[0].module.split(".")[-1]} & watched
    ]
    words = sorted(watched.union(aliases))
    for word in words:
        for definition in outline.mentioning(word):
            code = _lines_with(word, definition.mentions.code)
            chains = (each for each in definition.mentions.chains if each[-1] == word)
            for name in (name for each in chains if not _is_a_local(each, definition) for name in library_names(each)):
                keyword = vocabulary.constructors.get(name)
                is_unentered = name == vocabulary.label and re.search(_UNENTERED_LABEL.format(word), code, re.MULTILINE)
                is_built = keyword == "" or (keyword and re.search(rf"\b{keyword}\b", outline.text))
                if (is_built and re.search(_CALLED_OR_HANDED_ON.format(word), code, re.MULTILINE)) or is_unentered:
                    yield definition, word
    for definition in outline.mentioning("profiler"):
        for chain in (chain for chain in definition.mentions.chains if chain[-2:-1] == ("profiler",)):
            known = (vocabulary.namespaces.get(each) for each in library_names(chain[:-1]))
            if not chain[-1].startswith("_") and any(each and chain[-1] not in each for each in known):
                yield definition, chain[-1]  # A name that torch lacks may be meant for a constructor.
    for cls in dict.fromkeys(each for word in words for each in outline.spelling(word)):
        if any(vocabulary.constructors.get(name) == "" for base in cls.bases for name in library_names(base)):
            yield from ((each, "__init__") for each in cls.named("__init__") or [cls])
    for alias in aliases:
        if any(vocabulary.constructors.get(name) == "" for name in library_names((alias,))):
            # Under its own name, it is of use only in a file that also spells a profiler.
            users = index.of_suspects.users if alias in watched else index.users
            yield from (each for each in users(file, alias) if each[0].file != file)
    packages = {each.module.partition(".")[0] for bindings in outline.imports.values() for each in bindings}
    for method in (method for package, method in vocabulary.methods.items() if package in packages):
        yield from ((each, method) for each in outline.mentioning(method) if method in each.mentions.attributes)
