"""How every Kafka client of ours connects."""

import contextlib
import ssl
from collections.abc import AsyncIterator

from aiokafka.errors import KafkaError
from faststream.kafka import KafkaBroker
from faststream.security import BaseSecurity, SASLPlaintext, SASLScram256, SASLScram512

from sightgate.errors import SightgateError
from sightgate.settings import PlantSettings

# Above Kafka's default for a record, so that any record fits in a dead letter.
MAX_RECORD_BYTES = 4 * 2**20

_MECHANISMS = {"SCRAM-SHA-512": SASLScram512, "SCRAM-SHA-256": SASLScram256, "PLAIN": SASLPlaintext}


def make_broker(settings: PlantSettings) -> KafkaBroker:
    uses_tls = settings.kafka_tls or settings.kafka_ca_file is not None
    tls = ssl.create_default_context(cafile=settings.kafka_ca_file) if uses_tls else None
    security = BaseSecurity(tls)
    if settings.kafka_username:
        password = settings.kafka_password.get_secret_value()
        security = _MECHANISMS[settings.kafka_sasl_mechanism](settings.kafka_username, password, tls)
    return KafkaBroker(
        settings.kafka_servers.split(","),
        client_id="sightgate",
        security=security,
        acks="all",
        enable_idempotence=True,
        max_request_size=MAX_RECORD_BYTES,
        request_timeout_ms=15_000,
        graceful_timeout=10,
        logger=None,
    )


@contextlib.asynccontextmanager
async def connected(broker: KafkaBroker, settings: PlantSettings) -> AsyncIterator[KafkaBroker]:
    try:
        try:
            await broker.connect()
        except KafkaError as error:
            raise SightgateError(
                f"Cannot connect to Kafka at {settings.kafka_servers}: {error}. Check the address, TLS and the login."
            ) from error
        yield broker
    finally:
        await broker.stop()
