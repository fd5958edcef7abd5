"""Turns what IPython runs into plain Python: prompts, cell magics, line magics, shell lines and requests for help."""

import re

from proflint.source.masking import (
    MOVES_FILES,
    UNKNOWN,
    Masked,
    blank,
    hidden,
    is_python,
    logical_line,
    logical_lines,
    overwritten,
)

_CELL_MAGICS_THAT_RUN_THE_BODY = "time|timeit|capture|prun|memit|debug|px|ipytest|pyinstrument"
_CELL_MAGICS_OF_OTHER_TEXT = (
    "!|HTML|SVG|bash|code_wrap|cython|file|html|javascript|js|latex|markdown|perl|pypy|python[23]?|ruby|script|sh|"
    "shell|sql|svg|sx|system|writefile"
)
_LINE_MAGICS_THAT_RUN_CODE = "debug|ed|edit|load|loadpy|memit|prun|rerun|run|time|timeit"
_LINE_MAGICS_THAT_RUN_NONE = (
    "aimport|alias|alias_magic|autoawait|autocall|automagic|autoreload|autosave|bookmark|cat|cd|clear|code_wrap|colors|"
    "conda|config|connect_info|cp|dhist|dirs|doctest_mode|env|gui|hist|history|killbgscripts|ldir|less|lf|lk|ll|"
    "load_ext|logoff|logon|logstart|logstate|logstop|ls|lsmagic|lx|macro|magic|mamba|man|matplotlib|micromamba|mkdir|"
    "more|mv|notebook|page|pastebin|pdb|pdef|pdoc|pfile|pinfo2?|pip3?|popd|pprint|precision|psearch|psource|pushd|pwd|"
    "pycat|pylab|qtconsole|quickref|recall|rehashx|reload_ext|rep|reset|reset_selective|rm|rmdir|save|sc|set_env|sx|"
    "system|tb|tensorboard|unalias|unload_ext|uv|who|who_ls|whos|xdel|xmode"
)

_PYTHON_PROMPT = r"[ \t]*(?:>>>|\.\.\.)[ \t]?"
_IPYTHON_PROMPT = r"(?:(?:\[nav\]|\[ins\])? )?In \[\d+\]: |[ \t]*\.{3,}: ?"
_PASTED_FROM_IPYTHON = re.compile(rf"(?:[ \t]*[\r\n])*(?:[^\r\n]*(?:\r\n|\r|\n))?[ \t]*(?:{_IPYTHON_PROMPT})")
_CELL_MAGIC = re.compile(r"(?:[ \t\f]*(?:#[^\r\n]*)?[\r\n])*[ \t\f]*(?P<line>%%(?P<name>!|\w*(?![\w?]))[^\r\n]*)")

_REST_OF_LINE = re.compile(r"(?:\\(?:\r\n|.)|[^\r\n])*", re.DOTALL)
_ESCAPE = re.compile(r"[ \t\f]*(?=[!%?,;/])")
_ASSIGNED_ESCAPE = re.compile(r"=[ \t]*(?=!(?!=)|%)")
_WITHOUT_PERCENT_SIGN = re.compile(
    rf"[ \t\f]*(?=(?:{_LINE_MAGICS_THAT_RUN_CODE}|{_LINE_MAGICS_THAT_RUN_NONE})[ \t/~](?![ \t]*[=,]))"
)
_RUNS_NO_CODE = re.compile(rf"[!?]|%?(?:{_LINE_MAGICS_THAT_RUN_NONE})\b|.*\?\s*\Z")
MOVING_COMMANDS = ("mv", "cp", "ln", "rsync", "tar", "zip", "gzip")
"""The shell commands that may keep a file under another name."""
_MOVES_FILES = re.compile(rf"%?(?:cd|pushd|popd)\b|(?:%?|!.*\b)(?:{'|'.join(MOVING_COMMANDS)})\b")
_TIMING_MAGIC = re.compile(r"%?(?P<name>timeit|time|prun|memit)(?:[ \t]+(?:-[nrplsTD][ \t]*\S+|--?[a-z-]+))*[ \t]+")
_SIMPLE_STATEMENT = re.compile(r"(?!(?:for|while|with|if|try|def|class|async)\b)[^%!?#\s]")


def mask_magics(cell: str) -> Masked:
    cell = _without_prompts(cell)
    while header := _CELL_MAGIC.match(cell):
        if re.fullmatch(_CELL_MAGICS_OF_OTHER_TEXT, header["name"]):
            return Masked(blank(cell))
        if not re.fullmatch(_CELL_MAGICS_THAT_RUN_THE_BODY, header["name"]):
            return Masked(hidden(cell), ((0, len(cell)),))
        cell = cell[: header.start("line")] + blank(header["line"]) + cell[header.end() :]

    pieces, unseen = [], []
    position = 0
    while position < len(cell):
        end, found = _next_line(cell, position)
        if found is None:
            pieces.append(cell[position:end])
        else:
            magic = cell[found:end]
            code = _stand_in(magic, is_assigned=bool(cell[position:found].strip()))
            if code is None:
                unseen.append((found, end))
            pieces.append(cell[position:found] + (code or hidden(magic)))
        position = end
    return Masked("".join(pieces), tuple(unseen))


def _without_prompts(cell: str) -> str:
    """Form feeds take their place, because indentation counts from the last of those."""
    prompts = [_IPYTHON_PROMPT] if _PASTED_FROM_IPYTHON.match(cell) else []
    if ">>>" in cell and any(line.lstrip().startswith(">>>") for _, line in logical_lines(cell)):
        prompts.append(_PYTHON_PROMPT)
    for prompt in prompts:
        cell = re.sub(rf"(?<![^\r\n])[ \t]*(?:{prompt})", lambda found: "\f" * len(found[0]), cell)
    return cell


def _next_line(cell: str, start: int) -> tuple[int, int | None]:
    """Where the line ends, and where in it the magic starts, if it has one."""
    if escape := _ESCAPE.match(cell, start):
        found = escape.end()
    else:
        line = logical_line(cell, start)
        end = start + len(line)
        if (word := _WITHOUT_PERCENT_SIGN.match(line)) and not is_python(cell[start:end]):
            found = start + word.end()
        elif assignment := _ASSIGNED_ESCAPE.search(line):
            found = start + assignment.end()
        elif line.rstrip().endswith("?"):
            found = end - len(line.lstrip())
        else:
            return end, None
    rest = _REST_OF_LINE.match(cell, found)
    assert rest is not None
    # Unlike IPython, this lets a timed statement run on in brackets.
    timed = _TIMING_MAGIC.match(rest[0]) and cell[found : found + len(logical_line(cell, found))].rstrip("\r\n")
    return found + len(timed or rest[0]), found


def _stand_in(magic: str, is_assigned: bool) -> str | None:
    """Python of the same length, or None if the magic runs code in a way that cannot be followed."""
    if _MOVES_FILES.match(magic):
        return overwritten(magic, MOVES_FILES)
    if _RUNS_NO_CODE.match(magic):
        return overwritten(magic, UNKNOWN if is_assigned else "0")  # A statement, in case a block holds nothing else.
    timing = _TIMING_MAGIC.match(magic)
    if timing is None or not _SIMPLE_STATEMENT.match(magic, timing.end()):
        return None
    if is_assigned:
        opening = "" if timing["name"] == "time" else f"{UNKNOWN};"
    else:
        opening = f"while {UNKNOWN}:" if timing["name"] == "timeit" else "0;"
    return opening.ljust(timing.end()) + magic[timing.end() :] if len(opening) <= timing.end() else None
