"""The job shop and the delivery route, against all orders of tiny instances."""

import itertools

import numpy as np
import pytest

from examples import delivery_route, job_shop
from examples.corpora.files import CorpusError
from examples.corpora.job_shops import read_job_shop


def test_the_job_shop(tmp_path, capsys):
    """The jobs are due at 6 and 9. At best the second waits for the first, and ends at 10."""
    path, picture = tmp_path / "shop.txt", tmp_path / "shop.png"
    path.write_text("2 2\n0 3 1 2\n0 4 1 3\n")
    job_shop.main([str(path), "--time-limit", "0.2", "--picture", str(picture)])
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert "cpsat" in capsys.readouterr().out
    machines, lengths = read_job_shop(path)
    solution = job_shop.build_model(machines, lengths, *job_shop.due_dates(lengths)).solve()
    assert (solution.objective, solution["start"][1].tolist()) == (2, [3, 7])


@pytest.mark.parametrize(("text", "fault"), [("2 x", "whole"), ("1 2 0 3", "2 numbers"), ("1 1 1 3", "machine 1")])
def test_a_malformed_job_shop(tmp_path, text, fault):
    (tmp_path / "shop.txt").write_text(text)
    with pytest.raises(CorpusError, match=fault):
        read_job_shop(tmp_path / "shop.txt")


def test_the_route(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(delivery_route, "WINDOW", 15)
    places, opens = delivery_route.simulate(6, 0)

    def cost(stops):
        time = total = 0
        for origin, stop in itertools.pairwise([0, *stops, 0]):
            drive = round(np.linalg.norm(places[origin] - places[stop]))
            time = max(time + 5 + drive, opens[stop])
            total += drive + (0.5 * max(time - opens[stop] - 15, 0) if stop else 0)
        return total

    best = min(map(cost, itertools.permutations(range(1, 7))))
    assert delivery_route.build_model(places, opens).solve("local", iterations=2000).objective == best
    delivery_route.main(["--customers", "6", "--time-limit", "0.2", "--picture", str(tmp_path / "route.png")])
    assert (tmp_path / "route.png").read_bytes().startswith(b"\x89PNG")
    assert "cpsat" in capsys.readouterr().out
