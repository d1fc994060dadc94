"""A graph as the nested dicts of arrays that a model stores."""

from collections.abc import Sequence
from typing import Any

from vcjax.aog.graph import Patterns, Template
from vcjax.aog.parsing import Parse
from vcjax.geometry import Lattice

Params = dict[str, Any]


def judge_parse(params: Params, parse: Parse) -> Any:
    """The log-odds that each object has the part."""
    return (parse.score - params["cut"]) / params["spread"]


def pack_graph(graph: dict[int, Template]) -> Params:
    """The templates, by number, as the nested dicts that are stored."""

    def arrays(patterns: Patterns) -> Params:
        return {name: value for name, value in vars(patterns).items() if name != "lattice"}

    return {
        str(number): {
            "size": template.size,
            "count": template.count,
            "layers": {str(depth): arrays(patterns) for depth, patterns in enumerate(template.layers)},
        }
        for number, template in graph.items()
    }


def unpack_graph(params: Params, lattices: Sequence[Lattice]) -> tuple[list[int], list[Template]]:
    def template(packed: Params) -> Template:
        layers = (Patterns(**packed["layers"][str(depth)], lattice=own) for depth, own in enumerate(lattices))
        return Template(tuple(layers), packed["size"], packed["count"])

    numbers = sorted(map(int, params["templates"]))
    return numbers, [template(params["templates"][str(number)]) for number in numbers]
