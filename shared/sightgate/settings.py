"""Where a plant's servers are, from SIGHTGATE_* environment variables."""

from typing import Annotated, Literal

from pydantic import Field, FilePath, HttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from sightgate.errors import SightgateError


class PlantSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SIGHTGATE_", env_ignore_empty=True, frozen=True)

    kafka_servers: str
    kafka_prefix: Annotated[str, Field(pattern=r"^[\w.-]*$")] = ""
    kafka_tls: bool = False
    kafka_ca_file: FilePath | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr = SecretStr("")
    kafka_sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    kafka_session_seconds: Annotated[float, Field(ge=1)] = 10
    # Events that may wait for odd, inference and decision together before ingest refuses frames.
    kafka_max_lag: Annotated[int, Field(ge=1)] = 2000

    s3_endpoint: HttpUrl
    s3_bucket: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")] = "sightgate"
    s3_region: str = "us-east-1"
    s3_access_key: str
    s3_secret_key: SecretStr

    database_url: SecretStr

    # Each replica's gRPC address. With none, the inference service runs the model itself.
    triton_servers: str | None = None


def read_settings() -> PlantSettings:
    try:
        return PlantSettings.model_validate({})
    except ValidationError as error:
        problems = "; ".join(f"SIGHTGATE_{str(found['loc'][0]).upper()}: {found['msg']}" for found in error.errors())
        # The cause would show the values, and some are secrets.
        raise SightgateError(f"The plant's settings are incomplete or wrong. {problems}.") from None
