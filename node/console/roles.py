"""What a user of the console may do."""

from enum import StrEnum


class UserRole(StrEnum):
    """A viewer looks, a physicist also decides, and an admin also sets the node up."""

    VIEWER = "viewer"
    PHYSICIST = "physicist"
    ADMIN = "admin"

    def includes(self, other: str) -> bool:
        ranks = list(UserRole)
        return ranks.index(self) >= ranks.index(UserRole(other))
