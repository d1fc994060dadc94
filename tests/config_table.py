"""Writes the table of config fields in docs/commands.md from the docstrings of the sections."""

import inspect
import re
from pathlib import Path

from vcjax.config.resolving import resolve

PAGE = Path(__file__).resolve().parents[1] / "docs/commands.md"


def current_page():
    config, rows = resolve(), ["| Field | Default | Meaning |", "|---|---|---|"]
    for name, values in config.to_dict().items():
        if isinstance(values, dict):
            section = config.extra[name] if name in config.extra else getattr(config, name)
            shown = values.keys() & meanings(section) if name == "learned_votes" else values  # Its source has the rest.
            rows += [row(f"{name}.{key}", own, meanings(section)[key]) for key, own in values.items() if key in shown]
        else:
            rows.append(row(name, values, meanings(config)[name]))
    head, mark, _ = PAGE.read_text("utf-8").partition("-->\n")
    return head + mark + "\n" + "\n".join(rows) + "\n"


def meanings(section):
    attributes = inspect.getdoc(section).partition("Attributes:")[2]
    return {name: " ".join(text.split()) for name, text in re.findall(r"\n    (\w+): (.*(?:\n     .*)*)", attributes)}


def row(field, default, meaning):
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else str(default)
    return f"| `{field}` | {f'`{shown}`' if shown else ''} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
