"""The table of detection methods."""

import dataclasses
import pkgutil

from vcjax.errors import InputError
from vcjax.methods.asked import Graph, Probe
from vcjax.methods.base import Method
from vcjax.methods.learned_votes import LearnedVotes
from vcjax.methods.linear import SingleConcept, SingleFilter, Svm
from vcjax.methods.voting import Voting

METHODS: dict[str, type[Method]] = {
    "learned_votes": LearnedVotes,
    "voting": Voting,
    "svm": Svm,
    "single_concept": SingleConcept,
    "single_filter": SingleFilter,
    "probe": Probe,
    "aog": Graph,
}
ASKED = ("probe", "aog")  # They learn from answers, and the others from labels.
DEFAULT = "learned_votes"


def learns_from_labels(name: str) -> bool:
    return (name in METHODS and name not in ASKED) or ":" in name


def require_trainable(name: str) -> None:
    if not learns_from_labels(name):
        known = ", ".join(filter(learns_from_labels, METHODS))
        raise InputError(f"train has no method {name!r}. Name one of {known}, or your own as module:Class.")


def section(name: str) -> str:
    """The section of the config that holds a method's fields."""
    return name if name in METHODS else "custom"


def sections(name: str) -> dict[str, type[Method]]:
    """Every method's section, and `custom` if `name` is the user's own `module:Class`."""
    if ":" not in name:
        return METHODS
    try:
        custom = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"The method {name!r} cannot be imported: {error}. Is its folder on PYTHONPATH?") from error
    if not (isinstance(custom, type) and issubclass(custom, Method) and dataclasses.is_dataclass(custom)):
        raise InputError(f"The method {name!r} must be a dataclass that derives from vcjax.methods.Method.")
    return METHODS | {"custom": custom}
