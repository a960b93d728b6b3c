"""Every script in examples/ runs, and shows what it sets out to show."""

import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import fastkm

EXAMPLES = Path(__file__).parents[1] / "examples"


@cache
def output_of(name):
    """Run a script without arguments, in an empty folder, with the fastkm under test."""
    paths = [str(Path(fastkm.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    env = {**os.environ, "MPLBACKEND": "Agg", "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    with TemporaryDirectory() as folder:
        command = [sys.executable, EXAMPLES / name]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example_runs_and_prints(name):
    assert output_of(name).strip()


def test_quick_start_finds_the_one_gap_and_offers_the_three_species():
    output = output_of("quick_start.py")
    assert "elbow at K = 2" in output
    assert "K = 3\ncluster 0: 50 setosa\n" in output


def test_choose_k_finds_one_elbow_and_declines_the_other():
    assert re.search("clear elbow at K = 5.*No structure", output_of("choose_k.py"), re.DOTALL)


def test_t_shirts_have_no_elbow_and_five_sizes_fit_more_customers():
    output = output_of("t_shirts.py")
    three, five = map(int, re.findall(r"L fits (\d+)%", output))
    assert output.startswith("No structure")
    assert "height (cm)" in output
    assert three < five


def test_restarts_and_the_default_escape_the_local_optimum():
    stuck, restarted, default = map(float, re.findall(r"J = (\S+)", output_of("local_optimum.py")))
    assert stuck > 2 * restarted
    assert default <= restarted


def test_the_palette_keeps_the_photograph_within_a_few_levels():
    before, after, error = map(float, re.findall(r"[\d.]*\d", output_of("palette.py")))
    assert before > 50_000
    assert after == 64
    assert 0 < error < 8


def test_the_vector_index_finds_most_neighbours_in_a_few_lists():
    assert float(re.search(r"8 probes: (\S+)%", output_of("vector_index.py"))[1]) > 90


def test_no_van_is_overloaded():
    plain, limited = re.findall(r"\[(.*)\]", output_of("delivery_areas.py"))
    assert max(map(int, limited.split())) <= 1400 < max(map(int, plain.split()))


def test_the_mistyped_irises_are_left_out():
    assert "[  7  70 140]" in output_of("untidy_table.py")


def test_three_kinds_of_customer_are_described_in_their_own_units():
    assert re.search("elbow at K = 3.*high spend", output_of("customers.py"), re.DOTALL)
