"""The manual's code runs, and its links lead somewhere."""

import doctest
import re
from pathlib import Path

import pytest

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


def test_the_examples_in_public_docstrings_hold():
    finder, runner = doctest.DocTestFinder(), doctest.DocTestRunner()
    for name in fastkm.__all__:
        for test in finder.find(getattr(fastkm, name), module=False, globs=vars(fastkm)):
            runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0
