"""The And-Or graph of "Mining Interpretable AOG Representations ... via Active Question Answering".

`normalize` turns each layer's features into responses. `collect_stats` and `mine` grow a template from annotated
objects, `parse` finds the part with a sequence of templates, and `questions.gains` says what to ask next.
"""

from vcjax.aog import questions
from vcjax.aog.graph import Patterns, Template, Weights
from vcjax.aog.mining import collect_stats, mine, unannotated_scores
from vcjax.aog.parsing import Branch, Parse, parse, parse_branch
from vcjax.aog.responses import Responses, collect_moments, normalize

__all__ = [
    "Branch",
    "Parse",
    "Patterns",
    "Responses",
    "Template",
    "Weights",
    "collect_moments",
    "collect_stats",
    "mine",
    "normalize",
    "parse",
    "parse_branch",
    "questions",
    "unannotated_scores",
]
