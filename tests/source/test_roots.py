"""Which project a file belongs to."""

import pytest

from proflint.source.roots import Root, root_finder


@pytest.mark.parametrize(
    ("metadata", "root"),
    [(["a-1.0.dist-info"], "a-1.0"), (["a.egg-info"], ""), (["a-1.0.dist-info", "b-2.0.dist-info"], "")],
    ids=["an unpacked wheel", "an editable install", "a folder of installed packages"],
)
def test_only_a_wheel_is_apart_from_its_neighbours(tmp_path, metadata, root):
    for name in ["a/inner", *metadata]:
        (tmp_path / "a-1.0" / name).mkdir(parents=True)
    assert root_finder([str(tmp_path)])(str(tmp_path / "a-1.0/a/inner")).folder == str(tmp_path / root)


def test_an_installed_package_is_apart_from_the_repository_around_it(tmp_path):
    package = tmp_path / ".venv/lib/site-packages/a"
    package.mkdir(parents=True), (tmp_path / ".git").mkdir(), (package / "__init__.py").touch()
    assert root_finder([str(package)])(str(package)) == Root(str(package.parent), True, str(package))
