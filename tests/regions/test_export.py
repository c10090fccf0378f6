"""Snapshots as plain data, and tables of very many regions."""

import json
import time

import cyclebench as cb


def test_a_snapshot_is_plain_data_with_its_histogram():
    for seconds in (0, 0, 0, 0.002):
        with cb.region("x"):
            time.sleep(seconds)
    snapshot = cb.region_stats()
    assert snapshot.as_dict() == {"x": snapshot["x"].as_dict()}
    plain = json.loads(json.dumps(snapshot["x"].as_dict(), allow_nan=False))
    bounds, counts = zip(*plain["buckets"], strict=True)
    assert sum(counts) == plain["count"] == 4 and list(bounds) == sorted(set(bounds))
    for bound, ns in ((bounds[0], plain["min_ns"]), (bounds[-1], plain["max_ns"])):
        assert ns <= bound <= ns * (1 + 1 / 32)


def test_a_table_shows_the_top_rows(cli, script, tmp_path):
    source = "for number in range(10_000):\n    with cb.region(f'name{number}'): pass"
    table = cli("record", "-o", "r.json", "--", *script(source)).stderr
    assert sum(line.startswith("name") for line in table.splitlines()) == 100 and "of 10,000" in table
    assert len(cb.load(tmp_path / "r.json").regions) == 10_000
