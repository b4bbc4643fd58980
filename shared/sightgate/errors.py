"""Errors that users can act on. Each message names the thing, the cause and the way out."""


class SightgateError(Exception):
    """Shown to the user as it is, with no traceback."""


class UnreadableImageError(SightgateError):
    """The message continues the file's name: "is empty (0 bytes)"."""


class DataError(SightgateError):
    """A data set, manifest or annotation file cannot be used."""


class RefusedError(SightgateError):
    """The request does not fit how things stand now."""


class NotFoundError(SightgateError):
    """There is no such part, line or account."""


class ModelError(SightgateError):
    """A model folder is missing, damaged, too new, or fails its self-test."""
