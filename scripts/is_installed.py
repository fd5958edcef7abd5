"""Exits 0 if this Python has the checkout installed as editable, and all that it and its tests require."""

import sys
from importlib.metadata import version
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def is_installed(pyproject: Path) -> bool:
    try:
        from packaging.requirements import Requirement

        from proflint import catalog

        project = catalog.read_toml(pyproject)["project"]
        return Path(catalog.__file__).resolve().parents[1] == CHECKOUT and all(
            needed.specifier.contains(version(needed.name), prereleases=True)
            for needed in map(Requirement, project["dependencies"] + project["optional-dependencies"]["test"])
            if needed.marker is None or needed.marker.evaluate()
        )
    except ImportError:  # Also what `version` raises.
        return False


if __name__ == "__main__":
    sys.exit(not is_installed(CHECKOUT / "pyproject.toml"))
