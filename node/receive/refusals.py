"""What a sender is told of an object."""

from enum import IntEnum

from conversion.errors import InputError


class Status(IntEnum):
    """The C-STORE statuses that the node answers, PS3.4 B.2.3 and PS3.7 C."""

    SUCCESS = 0x0000
    PROCESSING_FAILURE = 0x0110
    DUPLICATE_INSTANCE = 0x0111
    OUT_OF_RESOURCES = 0xA700
    DOES_NOT_MATCH = 0xA900
    CANNOT_UNDERSTAND = 0xC000


class RefusalError(InputError):
    """The sender sees the status, and the first 64 characters of the message."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status
