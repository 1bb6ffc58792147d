"""The share of published savings that lie in their hints' ranges: savings_bench.py FOLDER.

The folder has `pairs.csv` and the script that scores it, whose promises this takes again at each end of the range.
"""

import csv
import sys
import types
from pathlib import Path

folder = Path(sys.argv[1])
sys.path.insert(0, str(folder))

import score_pairs  # noqa: E402
import scoring  # noqa: E402


def range_of(row):
    """The last saving that a promise asks for is its own."""
    ends = []

    def note(hints, is_taken):
        def at(end):
            taken = (types.SimpleNamespace(ops=hint.ops, saved_us=hint[end]) for hint in hints if is_taken(hint))
            return scoring.saving_us(taken, lambda _: True)

        ends[:] = at("saved_low_us"), at("saved_high_us")
        return scoring.saving_us(hints, is_taken)

    score_pairs.saving_us = note
    score_pairs.PROMISES[row["pattern"]](row)
    return ends


def main():
    with (folder / "pairs.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["hint"] and not row["caveat"]]
    places = {}
    for row in rows:
        low, high = range_of(row)
        saved = float(row["before_us"]) - float(row["after_us"])
        if high > 0:
            places.setdefault(row["pattern"], []).append((saved > high) - (saved < low))
    places["all"] = [place for each in places.values() for place in each]
    for pattern, each in places.items():
        print(f"{pattern}: {each.count(-1)} below, {each.count(0)} in range, {each.count(1)} above")


if __name__ == "__main__":
    main()
