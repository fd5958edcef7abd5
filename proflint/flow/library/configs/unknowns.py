"""Settings that cannot be known, each with the reason that coverage gives for it."""

from proflint.flow.domain.conditions import Doubt, Origin
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Unknown


class Mandatory(Unknown):
    """OmegaConf's `???`, which does not replace a value that it is merged over."""


def because(site: Site, reason: str) -> Unknown:
    return Unknown(frozenset({Origin.UNSEEN, Doubt(site.location, reason)}), is_settings=True)


def mandatory(site: Site, name: str) -> Mandatory:
    return Mandatory(because(site, f"`{name}` is mandatory, so it comes from the command line").taint, is_settings=True)
