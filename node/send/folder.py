"""Puts each delivery into a folder of its own, which appears whole or not at all."""

import shutil
import stat
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile

from node.disk import sync
from node.send.errors import TransientError
from node.send.files import describe_file
from node.site.endpoints import FolderEndpoint


def copy_files(
    endpoint: FolderEndpoint, paths: Sequence[Path], *, label: str
) -> Generator[str | None, None, None]:
    """Yields as `store_files` does. It cannot resume, so `paths` are all of a delivery's files."""
    root = Path(endpoint.folder)
    uids = " ".join(describe_file(path).instance_uid for path in paths)
    # Every attempt arrives at the same name, and no other delivery or node does.
    target = root / f"{label}-{sha256(uids.encode()).hexdigest()[:12]}"
    unfinished = root / f".{target.name}.part"
    with _writing(endpoint):
        try:
            if not (is_there := target.exists()):
                _fill(unfinished, paths)
            yield None
            if not is_there:
                unfinished.rename(target)
            sync([root])
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
    yield from [""] * len(paths)


def echo_folder(endpoint: FolderEndpoint) -> None:
    with _writing(endpoint), TemporaryFile(dir=endpoint.folder, prefix="."):
        pass


def _fill(folder: Path, paths: Sequence[Path]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    # Its parent is never made: a missing one is usually a share that is not mounted.
    folder.mkdir()
    copies = [shutil.copyfile(path, folder / path.name) for path in paths]
    # Whoever may read the destination's folder may read these. Some shares have no modes to set.
    mode = stat.S_IMODE(folder.parent.stat().st_mode)
    with suppress(PermissionError):
        for copy in copies:
            copy.chmod(mode & 0o664)
        folder.chmod(mode)
    sync([*copies, folder])


@contextmanager
def _writing(endpoint: FolderEndpoint) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TransientError(f"Cannot write to {endpoint}: {error.strerror}") from error
