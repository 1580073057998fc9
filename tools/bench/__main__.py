"""The command line: `python -m bench`."""

import argparse
import importlib
import signal
import sys
import tempfile
from pathlib import Path

from bench import models
from bench.options import Options
from bench.report import Report

SUITES = (
    "codecs",
    "files",
    "access",
    "arrays",
    "ops",
    "checkpoints",
    "bits",
    "curve",
    "fields",
    "blocks",
    "network",
    "deltas",
    "foreign",
    "foreign_protos",
)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        message = f"{text!r} is not a whole number of 1 or more"
        raise argparse.ArgumentTypeError(message)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tools/dev bench",
        description="Measures ndwire and its peers, and prints Markdown.",
        epilog="Exit status: 1 if a contender failed or gave wrong values, "
        "2 for misuse, otherwise 0, also when a target is missed.",
    )
    parser.add_argument(
        "--suites",
        nargs="+",
        choices=SUITES,
        default=SUITES,
        help="default: all",
    )
    parser.add_argument(
        "--models",
        nargs="+",
        metavar="MODEL",
        default=list(models.DEFAULTS),
        help="a .safetensors file, a folder of them, a Hugging Face name, "
        f"or one of the defaults: {', '.join(models.DEFAULTS)}",
    )
    parser.add_argument(
        "--dtypes",
        nargs="+",
        choices=list(models.DTYPES),
        default=[],
        help="default: each model's own, and narrower ones too under 200 MB",
    )
    parser.add_argument(
        "--threads",
        nargs="+",
        type=_positive,
        metavar="N",
        default=[1, 2],
        help="default: 1 2",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="WORD",
        default=[],
        help="run only contenders whose names hold one of these words",
    )
    parser.add_argument(
        "--runs",
        type=_positive,
        metavar="N",
        default=3,
        help="report the best of N runs; short jobs get more and the slowest "
        "peers fewer (default: 3)",
    )
    parser.add_argument(
        "--dir",
        type=Path,
        default=Path("/var/tmp"),  # /tmp is often memory rather than disk.
        help="a folder on the disk to measure (default: %(default)s)",
    )
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="also write the figures here"
    )
    return parser


def main() -> int:
    """Runs the chosen suites and returns the exit status."""
    args = _parser().parse_args()
    # Exit by unwinding, so that the scratch files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with tempfile.TemporaryDirectory(
            prefix="ndwire-bench-", dir=args.dir
        ) as scratch:
            options = Options(
                models=args.models,
                dtypes=args.dtypes,
                threads=args.threads,
                only=args.only,
                runs=args.runs,
                scratch=Path(scratch),
            )
            report = Report(args.json)
            for suite in args.suites:
                importlib.import_module(f"bench.{suite}").run(options, report)
            report.finish()
    except (OSError, models.ModelError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
