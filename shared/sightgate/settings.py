"""Where a plant's servers and the identity provider are, from SIGHTGATE_* environment variables."""

import os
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
    s3_ca_file: FilePath | None = None
    s3_access_key: str
    s3_secret_key: SecretStr

    database_url: SecretStr

    # Each replica's gRPC address. With none, the inference service runs the model itself.
    triton_servers: str | None = None


class OidcSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SIGHTGATE_OIDC_", env_ignore_empty=True, frozen=True)

    issuer: HttpUrl
    client_id: str
    client_secret: SecretStr
    scope: str = "openid profile email"
    roles_claim: str = "groups"


def read_settings() -> PlantSettings:
    return _read(PlantSettings)


def read_oidc_settings() -> OidcSettings | None:
    return _read(OidcSettings) if os.environ.get("SIGHTGATE_OIDC_ISSUER") else None


def _read[Settings: BaseSettings](kind: type[Settings]) -> Settings:
    try:
        return kind.model_validate({})
    except ValidationError as error:
        prefix = kind.model_config["env_prefix"]
        problems = "; ".join(f"{prefix}{str(found['loc'][0]).upper()}: {found['msg']}" for found in error.errors())
        # The cause would show the values, and some are secrets.
        raise SightgateError(f"The settings are incomplete or wrong. {problems}.") from None
