"""The pretrained networks of a line with no model. Exporting needs torch and the weights, so it is done once."""

import hashlib
from collections.abc import Sequence
from functools import partial

from pydantic import TypeAdapter

from sightgate.adapters.store import Store
from sightgate.progress import Progress
from sightgate.runtime.card import MemberCard
from sightgate.training.member import Member
from sightgate.training.sources import resolve_backbones
from sightgate_retraining.apart import Watch

_CARDS = TypeAdapter(list[MemberCard])


def first_members(store: Store, named: Sequence[str], watch: Watch) -> list[Member]:
    sources = resolve_backbones(named)
    folder = f"backbones/{hashlib.sha256(repr(sources).encode()).hexdigest()[:16]}"
    try:
        cards = _CARDS.validate_json(store.get(f"{folder}/members.json"))
        return [Member(card, store.get(f"{folder}/{number}.onnx")) for number, card in enumerate(cards)]
    except FileNotFoundError:
        members = watch.run_apart(partial(_export, sources))
    for number, member in enumerate(members):
        store.put(f"{folder}/{number}.onnx", member.graph)
    store.put(f"{folder}/members.json", _CARDS.dump_json([member.card for member in members]))
    return members


def _export(sources: Sequence[str], progress: Progress) -> list[Member]:
    from sightgate.training.fit import pretrained

    return pretrained(sources, progress)
