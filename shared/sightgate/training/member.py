"""An exported network. Importing this needs no torch."""

from dataclasses import dataclass

from sightgate.runtime.card import MemberCard


@dataclass(frozen=True)
class Member:
    card: MemberCard
    graph: bytes
