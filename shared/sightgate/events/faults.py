"""One frame's failure must not stop the line: it becomes a reason to hold that part."""

import contextlib
import logging
from collections.abc import Iterator

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from sightgate.errors import UnreadableImageError
from sightgate.events.convert import reasons_to_wire
from sightgate.rules.judge import unreadable
from sightgate.rules.verdict import Reason
from sightgate.v1 import events_pb2 as pb

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def failure_as_doubt(step: str, doubts: RepeatedCompositeFieldContainer[pb.Reason]) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise  # a dependency is down, so the bus retries
    except UnreadableImageError as error:
        doubts.extend(reasons_to_wire([unreadable(error)]))
    except Exception as error:
        _log.exception("%s failed", step)
        doubts.extend(reasons_to_wire([Reason("error", f"{step} failed: {error}")]))
