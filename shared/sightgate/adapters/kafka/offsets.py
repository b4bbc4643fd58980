"""Records are handled out of order, since lines take turns. A commit goes only as far as all have been."""

from collections.abc import Collection

from aiokafka import ConsumerRecord, TopicPartition


def partition_of(record: ConsumerRecord) -> TopicPartition:
    return TopicPartition(record.topic, record.partition)


class Offsets:
    def __init__(self) -> None:
        # Fetched and not yet handled, in the order of offsets.
        self._open: dict[TopicPartition, dict[int, ConsumerRecord]] = {}
        self._next: dict[TopicPartition, int] = {}
        self._to_commit: dict[TopicPartition, int] = {}

    def fetched(self, record: ConsumerRecord) -> None:
        partition = partition_of(record)
        # After a rebalance, all since the last commit comes again.
        if partition not in self._open or record.offset < self._next[partition]:
            self._open[partition] = {}
        self._open[partition][record.offset], self._next[partition] = record, record.offset + 1

    def keep_only(self, assigned: Collection[TopicPartition]) -> None:
        self._open = {partition: own for partition, own in self._open.items() if partition in assigned}

    def is_open(self, record: ConsumerRecord) -> bool:
        """False if it is another replica's by now, or is being fetched again."""
        return self._open.get(partition_of(record), {}).get(record.offset) is record

    def handled(self, record: ConsumerRecord) -> None:
        if self.is_open(record):
            waiting = self._open[partition := partition_of(record)]
            del waiting[record.offset]
            self._to_commit[partition] = next(iter(waiting), self._next[partition])

    def take_commits(self) -> dict[TopicPartition, int]:
        taken, self._to_commit = self._to_commit, {}
        return taken
