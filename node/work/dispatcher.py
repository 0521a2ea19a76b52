"""Hands cases, cleared deliveries and phantom scans to the worker process, and records the outcome."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import undefer

from conversion.errors import InputError
from conversion.progress import no_progress
from conversion.terms import ExportFormat, Role
from db.moves import move_case, move_delivery
from db.schema.cases import Case, Delivery, StoredResult
from db.schema.constancy import ConstancyScan
from db.schema.images import StoredVolume
from db.states import CaseState, DeliveryState, Phase
from node.alerts import AlertKind, raise_alert
from node.cases.results import file_result, resume_delivery
from node.commissioning.calibrations import calibration_hash
from node.commissioning.models import find_model
from node.constancy.measuring import measure_scan
from node.home import Home
from node.matching.matcher import IS_MATCHED
from node.matching.volumes import whole_stack
from node.pipeline.equipment import equipped_job
from node.terms import DestinationKind
from node.work.process import CrashError, StoppedError, WorkerProcess
from node.work.tasks import DiskFullError, Export, Processing

log = logging.getLogger(__name__)

_NEXT_EXPORT = (
    select(Delivery.id)
    .join(Delivery.result)
    .join(StoredResult.case)
    .where(Delivery.state == DeliveryState.EXPORTING, Case.phase == Phase.PROCESSED)
    .order_by(Delivery.attempts, Case.priority.desc(), Delivery.id)
    .limit(1)
)
# A case that has crashed the worker goes behind all others.
_NEXT_CASE = (
    select(Case.id)
    .where(Case.state == CaseState.QUEUED, IS_MATCHED)
    .order_by(Case.attempts, Case.priority.desc(), Case.state_since, Case.id)
    .limit(1)
)
_NEXT_SCAN = select(ConstancyScan.id).filter_by(pending=True).order_by(ConstancyScan.id).limit(1)
_RUNNING = select(Case).where(Case.state == CaseState.RUNNING)
_TASKS = select(_RUNNING.exists(), *(one.scalar_subquery() for one in (_NEXT_EXPORT, _NEXT_SCAN, _NEXT_CASE)))
_NEXT_STEP = "See the node's log, then run `rhonode case retry`."
_PAUSE_WHEN_FULL_S = 60.0


class Dispatcher:
    def __init__(self, home: Home, worker: WorkerProcess) -> None:
        self._home, self._worker = home, worker
        self._settings = home.settings.processing
        self._paused_until = 0.0

    def step(self) -> bool:
        """Do one task, if there is one. Exports come first, since they finish what has been begun."""
        if time.monotonic() < self._paused_until:
            return False
        ((interrupted, delivery_id, scan_id, case_id),) = self._home.database.rows(_TASKS)
        try:
            if interrupted:
                self.requeue_interrupted()
            elif delivery_id:
                self._export(delivery_id)
            elif scan_id:
                self._measure(scan_id)
            elif case_id:
                self._process()
        except StoppedError:
            return False
        except DiskFullError:
            self._wait_for_room()
        return bool(interrupted or delivery_id or scan_id or case_id)

    def requeue_interrupted(self) -> None:
        """Between tasks nothing runs. That the node was stopped or killed is not held against a case."""
        with self._home.session() as session:
            for case in session.scalars(_RUNNING).all():
                move_case(case, Phase.QUEUED, "It was interrupted, and will start again.")

    def _wait_for_room(self) -> None:
        self._paused_until = time.monotonic() + _PAUSE_WHEN_FULL_S
        self.requeue_interrupted()
        with self._home.session() as session:
            message = "The node's disk is full, so cases wait. Make room, or lower retention.keep_days."
            raise_alert(session, AlertKind.DISK, message)

    def _measure(self, scan_id: int) -> None:
        with self._home.reading() as session:
            scan = session.get(ConstancyScan, scan_id)
        if scan:
            measure_scan(self._home, self._worker, scan)

    def _process(self) -> None:
        with self._home.session() as session:
            if (case_id := session.scalar(_NEXT_CASE)) is None:
                return
            case = session.get_one(Case, case_id, options=[undefer(Case.explanations)])
            move_case(case, Phase.RUNNING, "Being processed.")
            version = len(case.results) + 1
        log.info("Case %d: processing version %d.", case.id, version)
        try:
            result = self._make_result(case, version)
        except (StoppedError, DiskFullError, OperationalError):
            raise
        except Exception as error:
            self._record_fault(case.id, error)
            return
        with self._home.session() as session:
            # If a late slice or a person has moved the case meanwhile, this result is of no use.
            if (case := session.get_one(Case, case.id)).phase is Phase.RUNNING:
                file_result(session, case, result)
        log.info("Case %d: %s.", case.id, case.state)

    def _make_result(self, case: Case, version: int) -> StoredResult:
        home = self._home
        with home.reading() as session:
            rows = {Role(role): session.get_one(StoredVolume, number) for role, number in case.inputs.items()}
            stacks = {role: whole_stack(home, row) for role, row in rows.items()}
        used = (line for line in case.explanations if line["used"])
        job = replace(
            equipped_job(home, find_model(home, case.model_name), stacks, case.rule["calibration"]),
            notes=tuple(case.notes),
            matching=tuple(f"{line['description']!r} is used: {line['reason']}." for line in used),
        )
        task = Processing(job=job, folder=home.results_folder / f"case-{case.id}" / f"v{version}")
        checks = self._worker.run(task, partial(self._report, case.id), timeout_s=self._settings.timeout_s)
        calibration = job.calibration or job.hu_curve
        return StoredResult(
            version=version,
            folder=home.relative(task.folder),
            inputs=case.inputs,
            fingerprint=case.fingerprint,
            last_slice_at=max(row.last_received_at for row in rows.values()),
            model_name=job.model.card.name,
            model_hash=job.model.hash,
            calibration_name=calibration.name if calibration else "",
            calibration_hash=calibration_hash(home, job.calibration) if job.calibration else "",
            checks=[check.model_dump(mode="json") for check in checks],
            notes=case.notes,
        )

    def _report(self, case_id: int, stage: str, done: float) -> None:
        with suppress(OperationalError), self._home.session() as session:
            if (case := session.get_one(Case, case_id)).phase is Phase.RUNNING:
                case.stage, case.stage_done = stage, done

    def _record_fault(self, case_id: int, error: Exception) -> None:
        if not isinstance(error, InputError):
            log.error("Case %d: an attempt failed.", case_id, exc_info=error)
        with self._home.session() as session:
            if (case := session.get_one(Case, case_id)).phase is not Phase.RUNNING:
                return
            case.attempts += 1
            if isinstance(error, InputError):
                move_case(case, Phase.REFUSED, f"{error} Then run `rhonode case retry {case_id}`.")
                raise_alert(session, AlertKind.HELD, case.reason, case)
            elif case.attempts < self._settings.attempts:
                move_case(case, Phase.QUEUED, f"Attempt {case.attempts} failed: {error}.")
            else:
                move_case(
                    case, Phase.FAILED, f"Processing failed {case.attempts} times: {error}. {_NEXT_STEP}"
                )
                raise_alert(session, AlertKind.FAILED, case.reason, case)

    def _export(self, delivery_id: int) -> None:
        home = self._home
        with home.reading() as session:
            delivery = session.get_one(Delivery, delivery_id)
            task = Export(
                result_folder=home.folder / delivery.result.folder,
                folder=home.delivery_folder(delivery_id),
                format=ExportFormat(delivery.destination.format),
                clinical=delivery.clinical,
                kind=DestinationKind(delivery.destination.kind),
            )
        try:
            files = self._worker.run(task, no_progress, timeout_s=self._settings.timeout_s)
        except (InputError, CrashError) as error:
            self._record_export_fault(delivery_id, error)
            return
        with home.session() as session:
            if (delivery := session.get_one(Delivery, delivery_id)).state is DeliveryState.EXPORTING:
                delivery.files, delivery.file_count = [home.relative(file) for file in files], len(files)
                delivery.format = task.format
                resume_delivery(delivery)

    def _record_export_fault(self, delivery_id: int, error: Exception) -> None:
        log.error("Delivery %d: an attempt to write its files failed.", delivery_id)
        with self._home.session() as session:
            if (delivery := session.get_one(Delivery, delivery_id)).state is not DeliveryState.EXPORTING:
                return
            delivery.attempts += 1
            if delivery.attempts >= self._settings.attempts:
                reason = f"Its files could not be written: {str(error).rstrip('.')}. {_NEXT_STEP}"
                move_delivery(delivery, DeliveryState.FAILED, reason)
                raise_alert(session, AlertKind.FAILED, reason, delivery.result.case)
