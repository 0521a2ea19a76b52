"""The work that the worker process does. It knows nothing of the database."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from conversion.checks.check import Check
from conversion.progress import Progress
from conversion.terms import ExportFormat
from node.disk import make_folder, sync
from node.pipeline.job import Job
from node.terms import DestinationKind

_FULL_BELOW_BYTES = 4 * 2**20


class DiskFullError(RuntimeError):
    """No fault of the task's, which can be done once there is room."""


@dataclass(frozen=True, kw_only=True)
class Export:
    result_folder: Path
    folder: Path
    format: ExportFormat
    clinical: bool
    kind: DestinationKind

    def run(self, pipeline: "Pipeline", progress: Progress) -> list[Path]:
        with _writing(self.folder):
            files = pipeline.export(self)
            sync([*files, *{file.parent for file in files}, self.folder])
        return files


@dataclass(frozen=True, kw_only=True)
class Processing:
    job: Job
    folder: Path

    def run(self, pipeline: "Pipeline", progress: Progress) -> Sequence[Check]:
        with _writing(self.folder):
            checks = pipeline.process(self.job, self.folder, progress)
            sync([self.folder.parent])
        return checks


class Pipeline:
    """The worker's door to `node.pipeline`. Only the worker process opens it, and so imports torch."""

    def warm_up(self) -> None:
        import_module("node.pipeline.run")
        import_module("node.pipeline.export")

    def process(self, job: Job, folder: Path, progress: Progress) -> Sequence[Check]:
        """Write a result to the new `folder`, durably."""
        from node.pipeline.result import save_result
        from node.pipeline.run import run_pipeline

        result = run_pipeline(job, progress)
        progress("writing the result", 0)
        save_result(result, folder)
        return result.summary.checks

    def export(self, task: Export) -> list[Path]:
        """Write one delivery's files to its new folder, in the order of sending."""
        from node.pipeline.export import export_result

        return export_result(
            task.result_folder, task.folder, format=task.format, clinical=task.clinical, kind=task.kind
        )


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    """No row names this folder yet, so anything in it is left from an attempt that was cut short."""
    try:
        if folder.exists():
            shutil.rmtree(folder)
        make_folder(folder.parent)
        yield
    except Exception as error:
        # Libraries report a full disk each in their own way, so the disk itself is asked.
        free_bytes = shutil.disk_usage(next(filter(Path.exists, folder.parents))).free
        shutil.rmtree(folder, ignore_errors=True)
        if free_bytes < _FULL_BELOW_BYTES:
            raise DiskFullError from error
        raise
