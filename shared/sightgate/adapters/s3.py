"""The object store on MinIO or any S3."""

import contextlib
import io
from collections.abc import Iterator

import minio
import urllib3
from minio.error import MinioException, S3Error

from sightgate.adapters.store import check_key
from sightgate.settings import PlantSettings


class S3Store:
    def __init__(self, settings: PlantSettings) -> None:
        self._bucket, endpoint = settings.s3_bucket, settings.s3_endpoint
        self._client = minio.Minio(
            f"{endpoint.host}:{endpoint.port}",
            access_key=settings.s3_access_key,
            secret_key=settings.s3_secret_key.get_secret_value(),
            secure=endpoint.scheme == "https",
            region=settings.s3_region,
            # The client's own pool waits five minutes. Callers retry, with back-off.
            http_client=urllib3.PoolManager(
                maxsize=32, timeout=urllib3.Timeout(connect=3, read=20), retries=1, ca_certs=settings.s3_ca_file
            ),
        )

    def create_bucket(self) -> None:
        with self._translated():
            if not self._client.bucket_exists(self._bucket):
                self._client.make_bucket(self._bucket)

    def put(self, key: str, content: bytes) -> None:
        with self._translated():
            self._client.put_object(self._bucket, check_key(key), io.BytesIO(content), len(content))

    def get(self, key: str) -> bytes:
        with self._translated():
            response = self._client.get_object(self._bucket, check_key(key))
            try:
                return response.read()
            finally:
                response.release_conn()

    def delete(self, key: str) -> None:
        with self._translated():
            self._client.remove_object(self._bucket, check_key(key))

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (MinioException, urllib3.exceptions.HTTPError) as error:
            if isinstance(error, S3Error) and error.code == "NoSuchKey":
                raise FileNotFoundError(error.object_name) from error
            cause = error.message if isinstance(error, S3Error) else error
            raise ConnectionError(f"The bucket {self._bucket} cannot be used: {cause}") from error
