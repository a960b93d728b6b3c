"""The manual's code runs, and its links lead somewhere."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import fastkm

ROOT = Path(__file__).parents[1].resolve()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def name_of(path):
    return path.name


def code_of(page):
    return "\n".join(
        code for kind, code in FENCED.findall(page.read_text("utf-8")) if kind == "python"
    )


def prose_of(page):
    return FENCED.sub("", page.read_text("utf-8"))


def links_of(page):
    """The file and the anchor of each relative link."""
    targets = (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", prose_of(page)))
    return [((page.parent / to).resolve() if to else page, anchor) for to, _, anchor in targets]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=name_of)
def test_a_pages_code_runs_from_top_to_bottom(python, page, tmp_path):
    code = f"import os; os.chdir({str(tmp_path)!r})\n{code_of(page)}\nprint('the end')"
    assert python(code, MPLBACKEND="Agg").endswith("the end")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    for path, anchor in links_of(page):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path)


def public_names():
    """What fastkm exports, and the public methods that its own classes define."""
    for name in fastkm.__all__:
        yield name, (exported := getattr(fastkm, name))
        for method, function in inspect.getmembers(exported, inspect.isroutine):
            is_own = str(getattr(function, "__module__", "")).startswith("fastkm")
            if is_own and not method.startswith("_"):
                yield f"{name}.{method}", function


PUBLIC = dict(public_names())


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_docstring_names_the_parameters_and_its_example_holds(name):
    text = inspect.getdoc(PUBLIC[name])
    if inspect.isroutine(PUBLIC[name]):
        for parameter in inspect.signature(PUBLIC[name]).parameters.keys() - {"self"}:
            assert re.search(rf"(?m)^[\w*, ]*\b{parameter}\b", text.partition("Parameters")[2])
    matplotlib.use("Agg")
    example = doctest.DocTestParser().get_doctest(text, dict(vars(fastkm)), name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    pyplot.close("all")
    assert attempted > 0
    assert failed == 0
