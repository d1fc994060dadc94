"""The default method, as pure functions of arrays: concepts gate the cells, and the cells that pass vote for the parts.

All lengths are in cells. docs/learned-votes.md trains it with a loop of your own.
"""

from vcjax.learned_votes.config import Config
from vcjax.learned_votes.gate import Gate, familiarity, fit_gate, occlusion
from vcjax.learned_votes.head import Cells, Head, Statistics, Votes, collect_statistics
from vcjax.learned_votes.losses import loss
from vcjax.learned_votes.targets import Labels, Targets, make_targets, on_labels
from vcjax.learned_votes.training import Batch, State, augment, init, learning_rate, optimizer, step

__all__ = [
    "Batch",
    "Cells",
    "Config",
    "Gate",
    "Head",
    "Labels",
    "State",
    "Statistics",
    "Targets",
    "Votes",
    "augment",
    "collect_statistics",
    "familiarity",
    "fit_gate",
    "init",
    "learning_rate",
    "loss",
    "make_targets",
    "occlusion",
    "on_labels",
    "optimizer",
    "step",
]
