"""The fixed values of the push model."""

from enum import IntEnum

COMMITMENT_INSTANCE = "1.2.840.10008.1.20.1.1"
REQUEST_ACTION = 1
ALL_COMMITTED, SOME_FAILED = 1, 2


class Answer(IntEnum):
    """The node's statuses for a request or a report, PS3.7 C."""

    SUCCESS = 0x0000
    INVALID_ARGUMENT = 0x0115
    NO_SUCH_ACTION = 0x0123


class Failure(IntEnum):
    """Why the node does not commit to an object, PS3.3 C.14.1.1."""

    PROCESSING_FAILURE = 0x0110
    NO_SUCH_INSTANCE = 0x0112
    CLASS_CONFLICT = 0x0119
