"""Finding the file that an import leads to."""

import os

import pytest

from proflint.source.document import Document
from proflint.source.project import Project


@pytest.mark.parametrize(
    ("files", "importer", "module", "expected"),
    [
        ("utils.py", "train.py", "utils", "utils.py"),
        ("utils.py", "scripts/train.py", "utils", "utils.py"),
        ("utils.py scripts/utils.py", "scripts/train.py", "utils", "scripts/utils.py"),
        ("src/pkg/__init__.py src/pkg/a.py", "tests/test_a.py", "pkg.a", "src/pkg/a.py"),
        ("pkg/__init__.py pkg/sub/__init__.py pkg/a.py", "pkg/sub/b.py", "pkg.a", "pkg/a.py"),
        ("pkg/__init__.py pkg/sub/__init__.py pkg/a.py", "pkg/sub/b.py", "..a", "pkg/a.py"),
        ("pkg/__init__.py", "pkg/a.py", ".", "pkg/__init__.py"),
        ("bare/a.py", "train.py", "bare.a", "bare/a.py"),
        ("bare/a.py", "train.py", "bare", "bare/__init__.py"),
        ("utils.py utils/__init__.py", "train.py", "utils", "utils/__init__.py"),
        ("utils.py utils/notes.txt", "train.py", "utils", "utils.py"),
        ("utils.py scripts/utils/notes.txt", "scripts/train.py", "utils", "utils.py"),
        ("profile.py", "train.py", "profile", "profile.py"),
        ("pkg/__init__.py pkg/profile.py", "pkg/train.py", "profile", None),
        ("", "profile.py", "profile", None),
        ("torch/__init__.py", "train.py", "torch", None),
        ("utils.py", "train.py", "utils.inner", None),
        ("utils", "train.py", "utils", None),
        ("", "train.py", "absent", None),
    ],
)
def test_find(root, write, files, importer, module, expected):
    write(dict.fromkeys([*files.split(), importer], ""))
    name = module.lstrip(".")
    found = Project().find(str(root / importer), name, level=len(module) - len(name))
    assert found == (expected and str(root / expected))


def test_the_search_stops_at_the_top_of_the_project_unless_src_says_otherwise(root, write):
    utils, _, train = write({"utils.py": "", "inner/pyproject.toml": "", "inner/train.py": ""})
    assert Project().find(str(train), "utils") is None
    assert Project(src=[root]).find(str(train), "utils") == str(utils)


def test_only_a_package_has_submodules(write):
    package, module = map(str, write({"pkg/__init__.py": "", "pkg/a.py": ""}))
    assert Project().submodule(package, "a") == module
    assert Project().submodule(package, "b") is None
    assert Project().submodule(module, "a") is None


def test_a_buffer_that_was_never_saved_can_be_imported(root):
    importer, new = str(root / "train.py"), root / "new.py"
    assert Project().find(importer, "new") is None
    project = Project(overlays={str(new): Document.from_text("STEPS = 3", new)})
    assert project.find(importer, "new") == str(new)
    assert project.document(new).text == "STEPS = 3"


def test_what_cannot_be_read_is_none(root, write):
    (undecodable,) = write({"latin.py": b"name = '\xe9'"})
    assert Project().document(undecodable) is None
    assert Project().document(root / "gone.py") is None
    assert Project().document(root) is None


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_a_fifo_is_not_waited_for(root):
    os.mkfifo(root / "pipe.py")
    assert Project().document(root / "pipe.py") is None
