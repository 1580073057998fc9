"""What the command line chose."""

import dataclasses
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Options:
    """The choices that every suite receives."""

    models: list[str]
    dtypes: list[str]  # Empty: chosen by model.
    threads: list[int]
    only: list[str]  # Empty: every contender.
    runs: int
    scratch: Path  # An empty folder on the disk under test.

    def wants(self, contender: str) -> bool:
        """Whether the contender of this name was chosen."""
        return not self.only or any(
            word.lower() in contender.lower() for word in self.only
        )
