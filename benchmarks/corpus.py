"""`python -m benchmarks.corpus`: the time and memory of `astrapop corpus` as the corpus grows."""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from astrapop_lib.resources import resource


def write_corpus(path: Path, count: int) -> None:
    """Distinct texts of one or two of the voices' messages, a hundred to an author."""
    lines = (resource("data") / "voices.jsonl").read_text(encoding="utf-8").splitlines()
    texts, rng = [json.loads(line)["text"] for line in lines], random.Random(0)
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["author", "text"])
        table.writerows((n // 100, " ".join([str(n), *rng.sample(texts, rng.randint(1, 2))])) for n in range(count))


def main() -> None:
    for count in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            write_corpus(path := Path(folder, "corpus.csv"), count)
            start, command = time.monotonic(), [str(Path(sys.executable).with_name("astrapop")), "corpus", str(path)]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            if status:
                sys.exit("astrapop corpus failed")
            seconds, size = time.monotonic() - start, path.stat().st_size / 1e6
            print(f"{count:>9,} texts, {size:4.0f} MB: {seconds:5.1f} s, peak {usage.ru_maxrss / 1e3:5.0f} MB")


if __name__ == "__main__":
    main()
