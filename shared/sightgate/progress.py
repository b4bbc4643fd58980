"""How long jobs tell their caller what they are doing."""

from collections.abc import Iterable


class Progress:
    """Silent. Subclass it to show progress; raise from `track` to cancel the job."""

    def note(self, message: str) -> None:
        """Something that the user should know, such as how frames were grouped."""

    def track[T](self, items: Iterable[T], label: str, total: int) -> Iterable[T]:
        """Yield `items`, of which there are `total`."""
        return items


SILENT = Progress()
