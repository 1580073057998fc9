"""Markdown on stdout, and the same figures as JSON."""

import importlib.metadata
import json
import os
import platform
import re
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

_PACKAGES = "ndwire zipnn openzl blosc2 pcodec zstandard safetensors torch zarr ztensor"


def speed(gb_per_s: float | None) -> str:
    """A table cell for a speed."""
    return "-" if gb_per_s is None else f"{gb_per_s:.2f}"


def ratio(ours: float | None, theirs: float | None) -> str:
    """A table cell for one figure over another."""
    return f"{ours / theirs:.2f}x" if ours and theirs else "-"


def mebibytes(nbytes: int) -> str:
    """A table cell for an amount of memory."""
    return f"{nbytes / 2**20:.0f}"


def thread_count(threads: int) -> str:
    """Such as "1 thread" or "2 threads"."""
    return f"{threads} thread{'s' * (threads != 1)}"


class Report:
    """Prints as results come, beginning with the machine and the versions."""

    def __init__(self, json_path: Path | None) -> None:
        self.failures: list[str] = []
        self._skipped: list[str] = []
        self._title = ""
        self._json_path = json_path
        self._started = time.monotonic()
        machine, versions = _machine(), _versions()
        self._records: dict[str, list[object]] = {}
        self._about = {"machine": machine, "versions": versions}
        self._write_json()  # A bad path should fail before the long run.
        self.heading("ndwire benchmark", level=1)
        listed = ", ".join(f"{k} {v}" for k, v in versions.items())
        self.paragraph(f"{machine}. {listed}.")

    def heading(self, title: str, level: int = 3) -> None:
        """Starts a section. Failures are filed under the latest one."""
        self._title = title
        print(f"{'#' * level} {_plain(title)}\n", flush=True)

    def paragraph(self, text: str) -> None:
        """Prints wrapped text."""
        print(textwrap.fill(" ".join(text.split()), 80) + "\n", flush=True)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Prints a table whose first column is aligned left, the rest right."""
        if not rows:
            return
        cells = [[_plain(cell) for cell in row] for row in (header, *rows)]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        rule = ["-" * widths[0], *("-" * (w - 1) + ":" for w in widths[1:])]
        for first, *rest in (cells[0], rule, *cells[1:]):
            line = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
            print(f"| {' | '.join(line)} |")
        print(flush=True)

    def record(self, section: str, **figures: object) -> None:
        """Adds one object to a list in the JSON."""
        self._records.setdefault(section, []).append(figures)

    def skip(self, reason: str) -> None:
        """Notes, once, a contender that cannot run here."""
        if reason not in self._skipped:
            self._skipped.append(reason)
            self.paragraph(f"Skipped {_plain(reason)}.")

    def fail(self, reason: str) -> None:
        """Notes a contender that failed or gave wrong values."""
        self.failures.append(f"{self._title}: {reason}")
        self.paragraph(f"FAILED {_plain(reason)}")

    def finish(self) -> None:
        """Sums up and writes the JSON."""
        self.heading("Summary", level=2)
        for failure in self.failures:
            self.paragraph(f"FAILED {_plain(failure)}")
        for reason in self._skipped:
            self.paragraph(f"Skipped {_plain(reason)}.")
        self.paragraph(
            "Every lossless result in the tables came back bit for bit. The run took "
            f"{time.monotonic() - self._started:.0f} s."
        )
        self._write_json()

    def _write_json(self) -> None:
        if self._json_path:
            problems = {"failures": self.failures, "skipped": self._skipped}
            figures = {**self._about, **self._records, **problems}
            self._json_path.write_text(json.dumps(figures, indent=1) + "\n")


def _plain(text: str) -> str:
    """Keeps a name from breaking a table or steering the terminal."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return shown.replace("|", "\\|")


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    cpu = model[1] if model else platform.machine()
    cores = len(os.sched_getaffinity(0))
    return f"{cpu}, {cores} cores, Python {platform.python_version()}"


def _versions() -> dict[str, str]:
    return {
        name: found.version
        for name in _PACKAGES.split()
        for found in importlib.metadata.distributions(name=name)
    }
