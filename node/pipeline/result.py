"""What the pipeline makes, and how it lies on disk."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from conversion.registration.transform import Registration
from conversion.terms import Quantity, Role
from conversion.volume import Volume
from node.disk import make_folder, sync
from node.pipeline.summary import REPORT_PDF, SUMMARY_FILE, ResultSummary, load_summary


@dataclass(frozen=True)
class Result:
    """Each registration takes CT points to one MR acquisition, and is keyed by that acquisition's roles."""

    summary: ResultSummary
    maps: Mapping[Quantity, Volume]
    registrations: Mapping[tuple[Role, ...], Registration]
    report_pdf: bytes


def save_report(result: Result, folder: Path) -> None:
    make_folder(folder)
    (folder / REPORT_PDF).write_bytes(result.report_pdf)
    (folder / SUMMARY_FILE).write_text(result.summary.model_dump_json(indent=1), encoding="utf-8")


def save_result(result: Result, folder: Path) -> None:
    """Returns once all of it is on disk."""
    summary = result.summary.with_source_paths(lambda path: os.path.relpath(path, folder))
    save_report(replace(result, summary=summary), folder)
    for quantity, volume in result.maps.items():
        np.save(_map_file(folder, quantity), volume.voxels)
    for roles, registration in result.registrations.items():
        registration.save(_registration_file(folder, roles))
    sync([*folder.iterdir(), folder])


def load_result(folder: Path) -> Result:
    """The maps are read from disk as they are used."""
    summary = load_summary(folder)
    maps = {
        quantity: Volume(np.load(_map_file(folder, quantity), mmap_mode="r"), summary.grid)
        for quantity in summary.quantities
    }
    registrations = {
        roles: Registration.load(_registration_file(folder, roles)) for roles in summary.registered
    }
    return Result(summary, maps, registrations, (folder / REPORT_PDF).read_bytes())


def _map_file(folder: Path, quantity: Quantity) -> Path:
    return folder / f"{quantity}.npy"


def _registration_file(folder: Path, roles: tuple[Role, ...]) -> Path:
    return folder / f"registration-{roles[0]}.npz"
