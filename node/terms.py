"""Names that the command line needs before anything heavy is imported."""

from enum import StrEnum


class DestinationKind(StrEnum):
    """A planning system gets only approved or released results. An archive may get labelled ones."""

    TPS = "tps"
    PACS = "pacs"
