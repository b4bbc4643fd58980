"""A recipe's `cameras`, `trigger` and `outputs`. A recipe is logged and shown, so it says only where each secret is."""

import ipaddress
import os
import re
import ssl
from pathlib import Path
from typing import Annotated, ClassVar, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from sightgate.errors import SightgateError


def _beside_the_recipe(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"], path) if info.context else path


Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
RecipePath = Annotated[Path, AfterValidator(_beside_the_recipe)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Secret(_Section):
    env: Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")] | None = None
    file: RecipePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_only_named(cls, given: object) -> object:
        if not isinstance(given, dict) or sum(value is not None for value in given.values()) != 1:
            raise ValueError("a recipe is logged, so give {env: NAME} or {file: PATH}, and not the secret itself")
        return given

    def read(self) -> str:
        try:
            text = self.file.read_text("utf-8-sig") if self.file else os.environ.get(self.env or "", "")
        except (OSError, UnicodeError) as error:
            raise SightgateError(f"The secret in {self.file} cannot be read as text.") from error
        if not (secret := text.strip("\r\n")):
            raise SightgateError(f"The secret in {self.file or f'the variable {self.env}'} is not set, or is empty.")
        return secret


class _Address(_Section):
    # The port of each scheme.
    SCHEMES: ClassVar[dict[str, int]]
    url: str

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def host(self) -> str:
        return self.parts.hostname or ""

    @property
    def port(self) -> int:
        return self.parts.port or self.SCHEMES[self.parts.scheme]

    @model_validator(mode="after")
    def _is_an_address(self) -> Self:
        if "@" in self.url:
            raise ValueError("a recipe is logged, so its url must hold no user name or password")
        if self.parts.scheme not in self.SCHEMES or not (self.host and self.port) or len(self.url.split()) > 1:
            raise ValueError(f"the url must look like {' or '.join(f'{name}://HOST:PORT' for name in self.SCHEMES)}")
        return self


class _Login(_Section):
    username: str | None = None
    password: Secret | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("give both username and password")
        return self


class _Output(_Address):
    PROTECTION: ClassVar[str]
    insecure: bool = False

    @property
    def is_protected(self) -> bool:
        raise NotImplementedError

    @model_validator(mode="after")
    def _is_protected_away_from_loopback(self) -> Self:
        if self.parts.query:
            raise ValueError("a recipe is logged, so its url must hold no query, where keys often are")
        if not (self.is_protected or self.insecure or _is_loopback(self.host)):
            raise ValueError(f"away from loopback this needs {self.PROTECTION}, or else `insecure: true`")
        return self


class _Client(_Output):
    ca_file: RecipePath | None = None

    @property
    def has_tls(self) -> bool:
        return self.parts.scheme.endswith("s")

    def tls(self) -> ssl.SSLContext | None:
        try:
            return ssl.create_default_context(cafile=self.ca_file) if self.has_tls else None
        except OSError as error:
            raise SightgateError(f"{self.ca_file} is not a readable PEM file of certificates.") from error


class Mqtt(_Client, _Login):
    SCHEMES = {"mqtts": 8883, "mqtt": 1883}
    PROTECTION = "mqtts:// with a username and password"
    # With none, sightgate/LINE.
    topic: Annotated[str, StringConstraints(pattern=r"^[^$+#\x00][^+#\x00]{0,199}$")] | None = None

    @property
    def is_protected(self) -> bool:
        return self.has_tls and bool(self.password)


class Webhook(_Client):
    SCHEMES = {"https": 443, "http": 80}
    PROTECTION = "https://"
    secret: Secret
    # The whole value of the Authorization header.
    authorization: Secret | None = None

    @property
    def is_protected(self) -> bool:
        return self.has_tls


class OpcUa(_Output, _Login):
    SCHEMES = {"opc.tcp": 4840}
    PROTECTION = "a certificate, its private_key, a username and a password"
    url: str = "opc.tcp://127.0.0.1:4840"
    certificate: RecipePath | None = None
    private_key: RecipePath | None = None

    @property
    def is_protected(self) -> bool:
        return bool(self.certificate and self.password)

    @model_validator(mode="after")
    def _has_its_key(self) -> Self:
        if bool(self.certificate) != bool(self.private_key):
            raise ValueError("give both certificate and private_key")
        return self


class Outputs(_Section):
    mqtt: Mqtt | None = None
    webhooks: dict[Name, Webhook] = {}
    opcua: OpcUa | None = None


class CameraSettings(_Login):
    rtsp: Annotated[str, StringConstraints(pattern=r"^rtsp://\S+$")] | None = None
    usb: Path | None = None
    genicam: Annotated[str, StringConstraints(min_length=1)] | None = None
    # How old a video's frame is when it arrives.
    delay_seconds: Annotated[float, Field(ge=0, le=10)] = 0.0
    size: tuple[PositiveInt, PositiveInt] | None = None
    features: dict[Name, Annotated[str, StringConstraints(pattern=r"^[^\s=]+$")]] = {}

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        own = {"rtsp": ("username", "delay_seconds"), "usb": ("size", "delay_seconds"), "genicam": ("features",)}
        if len(kinds := [kind for kind in own if getattr(self, kind)]) != 1:
            raise ValueError("give one of rtsp, usb and genicam")
        if stray := [key for keys in own.values() for key in keys if getattr(self, key) and key not in own[kinds[0]]]:
            raise ValueError(f"{stray[0]} is not a setting of a camera with {kinds[0]}")
        if self.rtsp and re.search(r"@|pass(wo?r?d)?=|pwd=", self.rtsp, re.IGNORECASE):
            raise ValueError("a recipe is logged, so give username and password apart from the address")
        return self


class Trigger(_Section):
    """With neither `input` nor `every_seconds`, the cameras fire only for the PLC and for requests."""

    # The GenICam cameras' TriggerSource.
    input: Name | None = None
    every_seconds: Annotated[float, Field(ge=0.01)] | None = None
    within_seconds: Annotated[float, Field(gt=0, le=60)] = 0.25
    join_seconds: Annotated[float, Field(gt=0, le=60)] = 0.05
    transfer_seconds: Annotated[float, Field(gt=0, le=60)] = 2.0


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
