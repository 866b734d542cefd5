"""Runs the speed benchmarks one after another, each in a new process. Use a quiet machine.

python -m benchmarks.speed [AREA ...]
"""

import argparse
import subprocess
import sys

AREAS = [
    *("encoding", "one_class", "review", "review_page", "speech"),
    *("sentiment", "networks", "commands", "datasets"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"from {', '.join(AREAS)}")
    for area in parser.parse_args().areas:
        subprocess.run([sys.executable, "-m", f"benchmarks.speed.{area}"], check=True)


if __name__ == "__main__":
    main()
