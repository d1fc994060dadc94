"""JavaScript modules for a page that has no server to fetch them from."""

from pathlib import Path

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

# An import map would do, but some browsers take only one for a page, and a report has several sections.
_LOADER = Markup(r"""<script type="module">
const [sources, entry, addresses] = [%s, %s, {}];
const linked = (name) => sources[name].replace(/ from "\.\/([\w-]+\.js)";/g, (_, to) => ` from "${address(to)}";`);
const blob = (name) => new Blob([linked(name), "//# source", `URL=${name}`], { type: "text/javascript" });
const address = (name) => (addresses[name] ??= URL.createObjectURL(blob(name)));
import(address(entry));
</script>""")


def inline(folder: Path, entry: str) -> Markup:
    """A script that holds a folder's modules, and runs `entry`. They import `from "./name.js";`, with no cycle."""
    sources = {module.name: module.read_text("utf-8") for module in sorted(folder.glob("*.js"))}
    return _LOADER % (htmlsafe_json_dumps(sources), htmlsafe_json_dumps(entry))
