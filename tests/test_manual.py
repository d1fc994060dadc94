"""What the README, the docs, the notebooks and the experiments show does run.

The hub's DINOv2 is swapped for a tiny one, benchmarks for drawings, and training for a short one.
"""

import ast
import importlib
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import jax
import matplotlib
import pytest

import vcjax
from tests import config_table
from vcjax import cli
from vcjax.backbones import hub
from vcjax.cli import flags
from vcjax.config.resolving import resolve
from vcjax.data import benchmarks
from vcjax.methods import head_fitting

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md"))]
EXPERIMENTS = sorted(CHECKOUT.glob("experiments/*.py"))


def name(path):
    return path.stem


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(text):
    lines = re.findall(r"^\s*vcjax ([a-z-].*)$", text.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def newcomer(tmp_path, tiny_weights, vehicles_data, monkeypatch, frugal):
    """A working folder with the names that the manual uses."""
    monkeypatch.setattr(hub, "fetch", lambda repository, filename, revision: tiny_weights / filename)
    monkeypatch.setattr(head_fitting, "schedule", lambda config, views, folds, start: (folds or 1, 80 // (folds or 1)))
    monkeypatch.setattr(benchmarks, "locate", lambda name, split="": vehicles_data)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(vehicles_data, "labelled")
    shutil.copytree(vehicles_data / "images", "new_photos")
    shutil.copy(next(Path("new_photos").iterdir()), "photo.jpg")


def test_the_table_of_config_fields_is_current():
    assert config_table.PAGE.read_text("utf-8") == config_table.current_page()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_command_shown_has_real_flags_and_fields():
    texts = [block for page in PAGES for block in blocks(page, "(?:sh|bash|shell)")]
    shown = [
        command
        for text in texts + [ast.get_docstring(ast.parse(p.read_text())) for p in EXPERIMENTS]
        for command in commands(text)
    ]
    assert len(shown) > 25
    for command in shown:
        rest, fields = flags.take_config_fields(command)
        file = getattr(cli._parser().parse_args(rest), "config", None)
        assert not file or (CHECKOUT / file.partition(":")[0]).exists()
        resolve(
            {
                field: value
                for field, value in fields.items()
                if not field.startswith(("experiment.", "sweep.", "custom.", "method"))
            }
        )


def test_the_readmes_commands_on_own_photos(newcomer, command):
    for arguments in commands(blocks(CHECKOUT / "README.md", "sh")[1]):
        short = ["--config.concepts.count=32", "--config.train.views=1"] * (arguments[0] == "train")
        assert command(*arguments, *short)[0] == 0


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_a_pages_python_runs(page, newcomer, trained, monkeypatch, tmp_path):
    """`runs/mine` holds a model of `labelled` already, so training there reuses its stages."""
    shutil.copytree(trained, "runs/mine")
    vcjax.export("runs/mine", "mine.vcjax")
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    if page.name == "README.md":  # Its snippets are only glimpses.
        names = {"vcjax": vcjax, "key": jax.random.key(0), "features": jax.random.normal(jax.random.key(1), (256, 8))}
    for block in blocks(page, "python"):
        if module := re.match(r"# (\w+)\.py\n", block):
            Path(f"{module[1]}.py").write_text(block, "utf-8")
            runpy.run_path(f"{module[1]}.py")
            importlib.invalidate_caches()
        else:
            exec(block, names)


def test_the_demo_ends_by_naming_its_report(newcomer, command, monkeypatch):
    monkeypatch.setattr("vcjax.workflows.demo._TRAINING_PHOTOS", 16)
    monkeypatch.setattr("vcjax.workflows.demo._TEST_PHOTOS", 4)
    status, output, _ = command("demo", "--workdir", "demo")
    assert status == 0 and float(output.split("mAP ")[1].split()[0]) > 10 and "\nmIoU " in output and "\nPCK " in output
    report = Path(output.splitlines()[-1].removeprefix("Report: ")).read_text("utf-8")
    assert report.count("data:image/jpeg") >= 4 and re.search("This detection is (right|wrong)[.:].*</b>", report)


@pytest.mark.parametrize("notebook", sorted(CHECKOUT.glob("colabs/*.ipynb")), ids=name)
def test_a_notebook_runs_and_holds_no_outputs(notebook, newcomer, monkeypatch):
    monkeypatch.setattr("vcjax.training.plan._FEWEST_HELD_OUT", 0)  # The README's test cross-validates.
    matplotlib.use("agg")
    cells, names = [c for c in json.loads(notebook.read_bytes())["cells"] if c["cell_type"] == "code"], {}
    assert not any(cell["outputs"] for cell in cells)
    assert "%pip install" in "".join(cells[0]["source"])
    for cell in cells:
        exec(re.sub("%pip .*", "raise AssertionError('vcjax is installed already.')", "".join(cell["source"])), names)
