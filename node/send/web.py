"""Sends files by STOW-RS, PS3.18 10.5."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset, dcmread

from conversion.errors import InputError
from node.network.tls import client_context
from node.send.errors import PermanentError, TransientError
from node.send.files import OutgoingFile, describe_file, remark_on
from node.settings import MB, DicomSettings
from node.site.endpoints import WebEndpoint

_BATCH_BYTES = 16 * MB
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def post_files(
    settings: DicomSettings, endpoint: WebEndpoint, paths: Sequence[Path]
) -> Generator[str | None, None, None]:
    """Yields as `store_files` does. A file counts only if the answer lists it."""
    files = [describe_file(path) for path in paths]
    with _client(settings, endpoint) as client:
        yield None
        for batch in _batches(files):
            answer = client.store_instances([dcmread(file.path) for file in batch])
            statuses = _statuses(answer)
            for file in batch:
                if file.instance_uid not in statuses:
                    raise PermanentError(f"{endpoint} answered without saying that it stored the files")
                yield remark_on(statuses[file.instance_uid])


def echo_web(settings: DicomSettings, endpoint: WebEndpoint) -> None:
    """DICOMweb has no echo. A search for a study that does not exist tries the address and the login."""
    with _client(settings, endpoint) as client:
        client.search_for_studies(search_filters={"StudyInstanceUID": "2.25.0"}, limit=1)


def _batches(files: Sequence[OutgoingFile]) -> Iterator[list[OutgoingFile]]:
    batch: list[OutgoingFile] = []
    size_bytes = 0
    for file in files:
        batch.append(file)
        size_bytes += file.path.stat().st_size
        if size_bytes >= _BATCH_BYTES or file is files[-1]:
            yield batch
            batch, size_bytes = [], 0


def _statuses(answer: Dataset) -> dict[str, int]:
    stored, failed = answer.get("ReferencedSOPSequence", ()), answer.get("FailedSOPSequence", ())
    return {
        **{one.get("ReferencedSOPInstanceUID"): one.get("WarningReason") or 0 for one in stored},
        **{one.get("ReferencedSOPInstanceUID"): one.get("FailureReason") or 0xC000 for one in failed},
    }


@contextmanager
def _client(settings: DicomSettings, endpoint: WebEndpoint) -> Iterator[DICOMwebClient]:
    with _session(settings, endpoint) as session:
        client = DICOMwebClient(
            endpoint.url,
            session,
            headers={"Accept": "application/dicom+json"},
            callback=_drop_media_parameters,
            # Some gateways refuse a chunked body.
            chunk_size=2**62,
            timeout=settings.timeout_s,
        )
        client.set_http_retry_params(retry=False)
        # The text of these errors can quote a header of the request, so none is passed on.
        try:
            yield client
        except requests.HTTPError as error:
            code = error.response.status_code
            fault = TransientError if code in _BUSY or code >= 500 else PermanentError
            raise fault(f"{endpoint} answered HTTP {code}") from None
        except requests.TooManyRedirects:
            raise PermanentError(f"{endpoint} redirects to another address") from None
        except requests.exceptions.SSLError:
            raise TransientError(f"TLS with {endpoint} failed, as with an untrusted certificate") from None
        except requests.RequestException:
            raise TransientError(f"{endpoint} does not answer as a DICOMweb server") from None


def _session(settings: DicomSettings, endpoint: WebEndpoint) -> requests.Session:
    session = requests.Session()
    # Patients' images go to the address given, never by a proxy or a redirection that nobody chose.
    session.trust_env, session.max_redirects = False, 0
    if endpoint.url.startswith("https"):
        # requests loads the files itself, but would not say which of them is at fault.
        client_context(settings)
        session.verify = settings.trusted_file or True
        if certificate := settings.certificate_file:
            session.cert = (certificate, settings.key_file or certificate)
    if endpoint.user:
        session.auth = requests.auth.HTTPBasicAuth(endpoint.user.encode(), _secret(endpoint))
    elif endpoint.secret_file:
        session.headers["Authorization"] = b"Bearer " + _secret(endpoint)
    return session


def _secret(endpoint: WebEndpoint) -> bytes:
    """Read at each attempt, so that another program can renew a token."""
    try:
        lines = Path(endpoint.secret_file).read_text(encoding="utf-8-sig").strip().splitlines()
    except (OSError, UnicodeError):
        lines = []
    if len(lines) != 1:
        raise InputError(f"{endpoint.secret_file} must be readable, with the secret as its one line.")
    return lines[0].encode()


def _drop_media_parameters(response: requests.Response, **_: object) -> None:
    """dicomweb-client ignores an answer whose type is followed by a charset."""
    response.headers["Content-Type"] = response.headers.get("Content-Type", "").partition(";")[0].strip()
