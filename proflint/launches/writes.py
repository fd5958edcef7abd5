"""The files that a script's commands may have written, whose content on disk says nothing of what a launch reads."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct, field

from proflint.flow.domain.hints import words
from proflint.flow.domain.launch import Word
from proflint.launches.launchers import name_of

READING = words(
    "basename cat chmod cmp conda cut date df diff dirname du echo egrep envsubst false file free grep "
    "head hostname jq kill less ls md5sum mkdir module more nproc nvidia-smi pgrep pip pkill printenv printf ps pwd "
    "readlink realpath scontrol seq sha256sum sinfo sleep squeue stat tail test tr true type ulimit umask uname wc "
    "which whoami"
)
"""The commands that change the content of no file that they are given."""
WRITING = words("cp dd install ln mv patch perl rm rsync scp sed sponge tar tee truncate unzip yq")
"""Those whose job is to write files, so that an argument which is not known may be any file."""

_COPYING = words("cp install ln rsync scp")
_PATH = re.compile(r"[\w./+@~-]+")


class Write(Struct, frozen=True):
    pattern: str
    is_named: bool
    """Whether the script spells this very file, and not its folder or something that is not known."""
    given_as: tuple[str, ...] = ()
    """The Python script that was given the name, and the words with which it was."""


class Writes(Struct):
    """It is shared by all paths through a script, since a file outlives a subshell."""

    start: str | None
    """The folder in which the script is taken to start, if it may as well start in another."""
    found: dict[Write, None] = field(default_factory=dict)

    def redirect(self, target: Word, folder: str | None) -> None:
        self.found |= dict.fromkeys(Write(pattern, not target.doubts) for pattern in self._patterns(target, folder))

    def command(self, command: Sequence[Word], inputs: Sequence[Word], folder: str | None) -> None:
        """For a command that is not followed. `inputs` are its here-documents, which may be a program."""
        name, given = name_of(command[0]), list(command[1:])
        if name in READING or (name == "sed" and not any(re.match(r"-\w*i|--in-place", each.text) for each in given)):
            return
        if name in _COPYING and not any(re.match(r"-\w*t$|--target", word.text) for word in given):
            given = [word for word in given if not word.text.startswith("-")][-1:]
        if name == "sed" and (program := next((word for word in given if not word.text.startswith("-")), None)):
            given.remove(program)
        for word in (*given, *(inputs if name not in WRITING else ())):
            self.found |= dict.fromkeys(self._of_argument(word, folder, name in WRITING))

    def program(self, script: str, arguments: Sequence[Word], folder: str | None) -> None:
        for at, word in enumerate(arguments):
            given_as = _given_as(script, arguments, at)
            writes = self._of_argument(word, folder, is_a_writer=False)
            self.found |= dict.fromkeys(Write(write.pattern, write.is_named, given_as) for write in writes)

    def before(self, script: str, arguments: Sequence[Word]) -> tuple[str, ...]:
        """A script that is given a file in the same way again uses it as before, and its own writes are analysed."""
        same = {_given_as(script, arguments, at) for at in range(len(arguments))}
        return tuple(dict.fromkeys(each.pattern for each in self.found if each.given_as not in same))

    def names(self, file: str) -> bool:
        return any(each.is_named and fnmatchcase(file, each.pattern) for each in self.found)

    def _of_argument(self, word: Word, folder: str | None, is_a_writer: bool) -> Iterator[Write]:
        if word.doubts and (is_a_writer or re.search(r"\w\.\w+$|^\.\w+$", word.ending)):
            value = word.after(word.text.find("=") + 1)
            for pattern in () if value.text.startswith("-") else self._patterns(value, folder):
                yield from (Write(each, False) for each in (pattern, f"{pattern.rstrip('/')}/*"))
        # A name may stand within an option, or within the text of a program.
        for text in {*_PATH.findall(f"{word.text} {word.ending}"), word.known or ""} - {""}:
            path = os.path.normpath(os.path.join(folder or "", text))
            yield from (Write(each, True) for each in self._patterns(Word(text, word.site), folder))
            # Many commands are told where the project is, and few of them change its configuration.
            is_above = os.path.join(folder or "", "").startswith(os.path.join(path, ""))
            is_whole = word.known is not None and word.text.rpartition("=")[2] == text
            if is_whole and (is_a_writer or not is_above):
                inside = glob.escape(path) if os.path.isabs(path) else f"*/{glob.escape(path)}".removesuffix("/.")
                yield Write(f"{inside.rstrip('/')}/*", False)

    def _patterns(self, word: Word, folder: str | None) -> Iterator[str]:
        if word.doubts:
            ending = re.split(r"(?:^|/)\.\.?(?=/)", word.ending)[-1]
            above = os.path.normpath(os.path.join(folder or "", os.path.dirname(word.text)))
            start = os.path.join(above, os.path.basename(word.text))
            is_placed = word.text and os.path.isabs(start) and ending == word.ending
            yield f"{glob.escape(start) if is_placed else ''}*{glob.escape(ending)}"
            return
        path = os.path.normpath(os.path.join(folder or "", word.text))
        if not os.path.isabs(path):
            yield f"*/{glob.escape(os.path.basename(path))}"
        elif self.start and path.startswith(os.path.join(self.start, "")):
            yield f"*/{glob.escape(os.path.relpath(path, self.start))}"
        else:
            yield glob.escape(path)


def _given_as(script: str, arguments: Sequence[Word], at: int) -> tuple[str, ...]:
    word, before = arguments[at], arguments[at - 1].text if at else ""
    flag = before if before.startswith("-") and "=" not in before + word.text else ""
    return script, flag, word.text, word.ending
