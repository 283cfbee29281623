"""What the command lines of the benchmarks have in common."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from timing import RunFailed

ROOT = Path(__file__).resolve().parent.parent


def program(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no program at {text}; `make build` builds it")
    return Path(text).resolve()


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def parser(description: str | None, repeat: int = 3) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--program", type=program, default=str(ROOT / "target" / "release" / "rheobase"))
    made.add_argument("--repeat", type=count, default=repeat, help="runs for each median (default: %(default)s)")
    return made


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except RunFailed as failure:
        sys.exit(f"no time: {failure}")
