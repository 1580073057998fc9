"""Judging measured figures against the project's targets."""

import dataclasses

from bench.report import Report

# A speed target that lies beyond the memory bus is met at this much of memcpy.
BUS_SHARE = 0.85


@dataclasses.dataclass(frozen=True)
class Verdict:
    """A figure, and whether it meets what is required and what is hoped for.

    `must` or `aim` is None where the target sets no such level.
    """

    figure: str
    must: bool | None
    aim: bool | None = None

    def __str__(self) -> str:
        if self.must is None:
            word = "aim met" if self.aim else "below aim"
        elif self.must:
            word = "aim met" if self.aim else "met"
        else:
            word = "MISSED"
        return f"{self.figure} {word}"


def faster(
    ours: float | None,
    peer: float | None,
    memcpy: float | None,
    *,
    must: float | None,
    aim: float,
) -> Verdict | None:
    """Judges a speed that should be a multiple of a peer's."""
    if not ours or not peer:
        return None
    times = ours / peer
    at_bus = memcpy is not None and ours >= BUS_SHARE * memcpy
    return Verdict(
        f"{times:.2f}x" + (" (bus)" if at_bus and times < aim else ""),
        must=None if must is None else times >= must or at_bus,
        aim=times >= aim or at_bus,
    )


class Scorecard:
    """A table with a row for each case and a column for each target."""

    def __init__(self, goals: dict[str, str]) -> None:
        """`goals` maps each target's short name to what it demands."""
        self._goals = goals
        self._cases: dict[str, dict[str, Verdict]] = {}

    def add(self, case: str, verdicts: dict[str, Verdict | None]) -> None:
        """Adds a row. None stands for a target that was not measured."""
        if measured := {k: v for k, v in verdicts.items() if v}:
            self._cases[case] = measured

    def show(self, title: str, report: Report) -> None:
        """Prints the goals and the verdicts, and records them."""
        if not self._cases:
            return
        report.heading(title)
        goals = []
        for target, goal in self._goals.items():
            musts = []
            for case, verdicts in self._cases.items():
                if verdict := verdicts.get(target):
                    fields = dataclasses.asdict(verdict)
                    report.record("targets", target=target, case=case, **fields)
                    musts += [] if verdict.must is None else [verdict.must]
            met = f"{sum(musts)} of {len(musts)}" if musts else "-"
            goals.append([f"{target}: {goal}", met])
        report.table(["Target", "Must met"], goals)
        report.table(
            ["Case", *self._goals],
            [
                [case, *(str(verdicts.get(t, "-")) for t in self._goals)]
                for case, verdicts in self._cases.items()
            ],
        )
        report.paragraph(
            f"(bus): met by running at {BUS_SHARE:.0%} or more of memcpy on "
            "the same threads. -: does not apply, or was not measured."
        )
