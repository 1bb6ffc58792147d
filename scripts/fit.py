"""Fits the built-in constants: fit.py ROOFLINE MEASUREMENTS OUTPUT [ARGUMENTS OF CALIBRATE].

It gives `roofline calibrate` copies of the public timings with a few more columns, which their READMEs justify.
"""

import csv
import pathlib
import subprocess
import sys
import tempfile


def labelled(row: dict[str, str]) -> dict[str, str]:
    """Names libraries that the first set leaves out, keeps each traced model in one fold, and restores a lost mask."""
    library = row.get("library", "")
    if not library and row["op"] == "rmsnorm":
        library = "sarathi"
    if not library and "nccl" in row["source"]:
        library = "nccl"
    decodes_ungrouped = row["op"] == "attention" and row["q_len"] == "1" and row["heads"] == row["kv_heads"]
    if not library and decodes_ungrouped and row["device"].startswith(("a100", "l40s")):
        library = "fa2"
    model = row["source"].split("/")[1] if "calls" in row else ""
    if model == "llama3.2-vision" and row["op"] == "attention" and row["mask_bytes"] == "0":
        row["mask_bytes"] = str(2 * int(row["batch"]) * int(row["q_len"]) * int(row["kv_len"]))
    if "elementwise_kernel" in row.get("kernel_name", "") and "contiguous" in row:  # as `roofline trace` reads it
        row["contiguous"] = "1" if "vectorized_" in row["kernel_name"] else "0"
    elif "pool" in row.get("torch_op", ""):
        row["contiguous"] = "0"
    # That trace's plain fills take 1.8 times the usual, as at the card's base clock. So it is only scored.
    count = "0" if model == "particles" else row.get("calls", "1")
    return row | {"library": library, "count": count, "hold_out": model}


def read_rows(path: pathlib.Path) -> list[dict[str, str]]:
    with path.open(newline="") as source:
        return list(csv.DictReader(source))


def padded_products(pairs: list[dict[str, str]]) -> list[dict[str, str]]:
    """Each product before and after its padding."""
    return [
        {key: pair[key] for key in ("device", "dtype", "m", "layout")}
        | {"op": "gemm", "n": pair[f"n{side}"], "k": pair[f"k{side}"], "measured_us": pair[time], "timing": "eager"}
        for pair in pairs
        if pair["pattern"] == "unaligned_gemm"
        for side, time in (("", "before_us"), ("_after", "after_us"))
    ]


def op_lists(measurements: pathlib.Path) -> dict[str, list[dict[str, str]]]:
    """By the names of their copies. The two sets of traced ops are joined."""
    lists = {
        f"first_{name}.csv": read_rows(measurements / f"{name}.csv")
        for name in ("gemm", "attention", "rowwise", "collective")
    }
    for path in [*sorted(measurements.glob("kernels/*.csv")), *sorted(measurements.glob("traced/*.csv"))]:
        lists.setdefault(path.name, []).extend(read_rows(path))
    lists = {name: [labelled(row) for row in rows] for name, rows in lists.items()}
    return lists | {"padding.csv": padded_products(read_rows(measurements / "savings/pairs.csv"))}


def write_lists(measurements: pathlib.Path, folder: pathlib.Path) -> list[str]:
    """Returns the copies' names within the folder."""
    lists = op_lists(measurements)
    for name, rows in lists.items():
        with (folder / name).open("w", newline="") as copy:
            writer = csv.DictWriter(copy, rows[0].keys())
            writer.writeheader()
            writer.writerows(rows)
    return list(lists)


def main() -> None:
    roofline, measurements, output = (pathlib.Path(argument).resolve() for argument in sys.argv[1:4])
    with tempfile.TemporaryDirectory() as folder:
        names = write_lists(measurements, pathlib.Path(folder))
        command = [str(roofline), "calibrate", "--from-scratch", "-o", str(output), *sys.argv[4:], *names]
        subprocess.run(command, cwd=folder, check=True)


if __name__ == "__main__":
    main()
