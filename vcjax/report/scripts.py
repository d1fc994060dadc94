"""JavaScript modules for a page that has no server to fetch them from."""

import re
from pathlib import Path

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

_IMPORT = re.compile(r' from "(\.[\w./-]+\.js)";')
# An import map would do, but some browsers take only one for a page, and a report has several sections.
_LOADER = Markup(r"""<script type="module">
const [sources, entry, root, addresses] = [%s, %s, %s, {}];
const linked = (name) => sources[name].replace(/ from "\.[^"]*\/(.+?)";/g, (_, to) => ` from "${address(to)}";`);
const blob = (name) => new Blob([linked(name), "//# source", `URL=${name}`], { type: "text/javascript" });
const address = (name) => (addresses[name] ??= URL.createObjectURL(blob(name)));
import(address(entry)).then((module) => root && module.default(document.getElementById(root)));
</script>""")


def inline(entry: Path, root: str = "") -> Markup:
    """A script that runs a module, and holds all that it imports. Their names differ, and they form no cycle.

    Given the id of a `root` element, it calls the module's default export with that element.
    """
    sources, pending = {}, [entry]
    for module in pending:
        if module.name not in sources:
            sources[module.name] = module.read_text("utf-8")
            pending += [module.parent / path for path in _IMPORT.findall(sources[module.name])]
    return _LOADER % tuple(map(htmlsafe_json_dumps, (sources, entry.name, root)))
