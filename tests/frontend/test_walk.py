import os
import random
import subprocess

import pytest

from proflint.source.config import ConfigFinder
from proflint.source.document import display_path
from proflint.source.walk import find_files


def found(*paths, **options):
    return [display_path(file) for file in find_files(paths or ["."], ConfigFinder(), **options)]


def test_only_the_projects_own_sources_are_walked(write):
    for name in ("a.py", "b.ipynb", "build/c.py", "env/d.py", "notes.txt", ".#a.py", "._a.py", "venv/e.py"):
        write(name)
    for name in ("myenv/pyvenv.cfg", "myenv/f.py", "conda/conda-meta/x", "conda/g.py", ".ipynb_checkpoints/b.ipynb"):
        write(name)
    assert found() == ["a.py", "b.ipynb", "build/c.py", "env/d.py"]


def test_named_paths_are_checked_wherever_they_lie(write):
    write(".gitignore", "out/\n*_pb2.py\n")
    write("proflint.toml", 'exclude = ["vendor/*"]')
    write(".venv/pyvenv.cfg")
    write(".venv/.gitignore", "*")
    package = write(".venv/lib/site-packages/pkg/a.py")
    for name in ("out/sub/b.py", "vendor/c.py", "src/d_pb2.py", "src/e.py", "script"):
        write(name)
    assert found() == found("src") == ["src/e.py"]
    assert found(".venv") == found(package.parent) == found(package) == [display_path(package)]
    assert found("out", "vendor", "script") == ["out/sub/b.py", "script", "vendor/c.py"]
    assert found("src/d_pb2.py") == ["src/d_pb2.py"]
    assert found("vendor/c.py", "src/e.py", force_exclude=True) == ["src/e.py"]


def test_an_excluded_project_stays_excluded_despite_its_own_configuration(write):
    write("proflint.toml", 'exclude = ["./vendor"]')
    write("vendor/lib/proflint.toml")
    write("vendor/lib/a.py")
    write("src/vendor/b.py")
    assert found() == found("vendor/lib/a.py", "src/vendor/b.py", force_exclude=True) == ["src/vendor/b.py"]


def test_links_loops_and_pipes(write, project):
    write("src/b.py")
    os.symlink("src/b.py", "a.py")
    os.symlink(project, "src/loop")
    os.symlink("self.py", "self.py")
    os.mkfifo("pipe.py")
    assert found(".", "src", "./src/b.py") == ["self.py", "src/b.py"]


def test_a_missing_path_suggests_the_nearest(write):
    write("src/train.py")
    with pytest.raises(FileNotFoundError, match=r"did you mean 'src/train.py'"):
        found("scr/trian.py")


def test_named_classes_of_characters(write):
    write(".gitignore", "run[[:digit:]]/\n")
    write("proflint.toml", 'exclude = ["[[:upper:]_]*.py"]')
    for name in ("run1/a.py", "runs/a.py", "Old.py", "_old.py", "new.py"):
        write(name)
    assert found() == ["new.py", "runs/a.py"]


def test_a_gitignore_that_lists_what_to_keep(write):
    write(".gitignore", "*\n!*/\n!*.py\n")
    write("src/a.py"), write("src/b.ipynb")
    assert found() == ["src/a.py"]


def test_an_installed_re2_changes_nothing(write):
    """pathspec prefers it wherever it has the choice, and it refuses patterns and names that `re` takes."""
    import re2  # noqa: F401

    write(".gitignore", b"[\xe9]*\n*[[:digit:]].py\n")
    write("a.py"), write("a_pb2.py")
    assert found() == ["a.py"]


PATTERNS = [
    *("a", "/a", "a/", "b/*", "b/**", "**/c", "a/**/x.py", "*.py", "x.py", "/x.py", "[xy].py", "?.py", "*", "c/y.py"),
    *("!a", "!a/", "!*/", "!x.py", "!b/c", "!/b/x.py", "!*.py", "# a", "", "y.py  ", "[", "\\", "!", "\\#z.py", "*/"),
    *("!b/**", "!**/c/", "a/*/", "**", "b/*.py"),
    *("[[:lower:]].py", "![[:punct:]]*", "[![:alpha:]]z.py", "[[:upper:]x].py", "[[:none:]].py", "[z-a].py", "a/**/"),
]


@pytest.mark.parametrize("seed", range(4))
def test_gitignore_files_mean_what_they_mean_to_git(write, seed):
    subprocess.run(["git", "init", "-q"], check=True)
    for folder in ("", "a/", "b/", "a/b/", "a/c/", "b/c/", "b/c/a/"):
        for name in ("x.py", "y.py", "#z.py"):
            write(folder + name)
    chance = random.Random(seed)
    for _ in range(60):
        files = (".gitignore", "a/.gitignore", "b/.gitignore", ".git/info/exclude")
        chosen = {file: chance.sample(PATTERNS, chance.randrange(5)) for file in files}
        for file, patterns in chosen.items():
            write(file, "\n".join(patterns) + "\n")
        command = ["git", "-c", f"core.excludesFile={os.devnull}", "ls-files", "--others", "--exclude-standard", "*.py"]
        expected = sorted(subprocess.check_output(command, text=True).split())
        assert found() == expected, chosen
        if below := [name for name in expected if name.startswith("b/c/")]:
            assert found("b/c") == below, chosen
