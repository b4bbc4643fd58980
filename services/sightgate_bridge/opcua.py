"""The OPC UA server: its security, and an object for each line."""

import asyncio
import contextlib
import hmac
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from asyncua import ua
from asyncua.common.callback import CallbackType, ServerItemCallback
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.server import Server
from asyncua.server.user_managers import UserManager
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from sightgate.connections import OpcUa
from sightgate.errors import SightgateError
from sightgate_bridge.handshake import Handshake

NAMESPACE = "urn:sightgate:lines"
_ENCRYPTED = [
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
]


class _Door(UserManager):
    def __init__(self, settings: OpcUa) -> None:
        self._settings = settings
        self._login = f"{settings.username}\0{settings.password.read()}".encode() if settings.password else None

    def get_user(
        self, iserver: object, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        # The library keeps an open channel for discovery. No session may use it.
        if self._settings.certificate and not certificate:
            return None
        if self._login and not hmac.compare_digest(f"{username}\0{password}".encode(), self._login):
            return None
        return User(role=UserRole.User)


@contextlib.asynccontextmanager
async def serving(settings: OpcUa, handshakes: Sequence[Handshake]) -> AsyncIterator[None]:
    await _try_port(settings)
    server = await _make_server(settings)
    namespace = await server.register_namespace(NAMESPACE)
    lines = await server.nodes.objects.add_folder(namespace, "Lines")
    for handshake in handshakes:
        await handshake.mount(server, lines, namespace)

    async def after_write(event: ServerItemCallback, _: object) -> None:
        if event.is_external:
            results = zip(event.request_params.NodesToWrite, event.response_params, strict=True)
            written = {value.NodeId for value, status in results if status.is_good()}
            for handshake in handshakes:
                await handshake.note_written(written)

    server.subscribe_server_callback(CallbackType.PostWrite, after_write)
    async with server:
        yield


async def _make_server(settings: OpcUa) -> Server:
    server = Server(user_manager=_Door(settings))
    await server.init()
    server.set_server_name("Sightgate")
    server.set_endpoint(settings.url if settings.parts.port else f"opc.tcp://{settings.parts.netloc}:{settings.port}")
    server.set_identity_tokens([ua.UserNameIdentityToken if settings.password else ua.AnonymousIdentityToken])
    if settings.certificate and settings.private_key:
        await server.set_application_uri(_application_uri(settings.certificate, settings.private_key))
        await server.load_certificate(settings.certificate, "pem")
        await server.load_private_key(settings.private_key, format="pem")
        server.set_security_policy(_ENCRYPTED)
    else:
        await server.set_application_uri("urn:sightgate")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    return server


async def _try_port(settings: OpcUa) -> None:
    """The library would log a traceback."""
    try:
        (await asyncio.get_running_loop().create_server(asyncio.Protocol, settings.host, settings.port)).close()
    except OSError as error:
        raise SightgateError(f"The OPC UA server cannot listen on {settings.url}: {error.strerror}.") from error


def _application_uri(certificate: Path, private_key: Path) -> str:
    """Clients refuse a server whose URI is not its certificate's."""
    try:
        read = x509.load_pem_x509_certificate(certificate.read_bytes())
        names = read.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if load_pem_private_key(private_key.read_bytes(), None).public_key() == read.public_key():
            return str(names.get_values_for_type(x509.UniformResourceIdentifier)[0])
    except OSError, ValueError, TypeError, IndexError, x509.ExtensionNotFound:
        pass
    raise SightgateError(
        f"{certificate} must be a PEM certificate with a URI among its alternative names, "
        f"and {private_key} its key, with no passphrase."
    )
