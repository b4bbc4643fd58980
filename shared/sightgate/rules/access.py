"""Who may do what."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    CAMERA = "camera"
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    ENGINEER = "engineer"
    ADMIN = "admin"


# Each may do all that those before it may.
PEOPLE = (Role.VIEWER, Role.REVIEWER, Role.ENGINEER, Role.ADMIN)
# A token is not a person, so it never answers for a part.
MACHINES = (Role.CAMERA, Role.VIEWER)


@dataclass(frozen=True, kw_only=True)
class Identity:
    name: str
    role: Role
    is_person: bool
    # A camera's token may be good for one line only.
    line: str | None = None

    def is_at_least(self, role: Role) -> bool:
        return self.role in PEOPLE[PEOPLE.index(role) :]

    def serves(self, line: str) -> bool:
        return self.line in (None, line)
