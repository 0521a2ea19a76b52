"""The settings file. It is read when the node starts."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from conversion.checks.limits import CheckLimits
from conversion.dicom.limits import MAX_OBJECT_BYTES
from conversion.toml_files import read_toml
from node.validation import AeTitle, Host, Port, validated

MB = 2**20


class Section(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """One table of the file."""


class DicomSettings(Section, frozen=True):
    ae_title: AeTitle = Field("RHONODE", description="What scanners call this node.")
    host: Host = Field("127.0.0.1", description='The address to listen on. "0.0.0.0" is every interface.')
    port: Port = Field(11112, description="The port to listen on.")
    tls: Literal["off", "allowed", "required", "mutual"] = Field(
        "off",
        description='For senders: "off", "allowed", "required", or "mutual", which demands a certificate.',
    )
    certificate_file: str = Field(
        "", description="The node's PEM certificate chain, as server and as client."
    )
    key_file: str = Field("", description="Its unencrypted key. Relative paths start in the node's home.")
    trusted_file: str = Field("", description="The PEM certificates that peers' must be, or be signed by.")
    max_associations: int = Field(64, ge=1, description="Further senders are told to try again later.")
    timeout_s: float = Field(60, gt=0, le=86400, description="A peer that stays silent this long is cut off.")
    max_object_mb: int = Field(
        MAX_OBJECT_BYTES // MB, ge=1, le=MAX_OBJECT_BYTES // MB, description="Larger objects are refused."
    )
    min_free_disk_mb: int = Field(1024, ge=0, description="With less free space, objects are refused.")


class MatchingSettings(Section, frozen=True):
    quiet_s: float = Field(
        10, ge=0, le=86400, description="A patient is matched once nothing has arrived for this long."
    )


class ProcessingSettings(Section, frozen=True):
    attempts: int = Field(3, ge=1, description="A case fails once it has crashed the worker this often.")
    timeout_s: float = Field(3600, gt=0, le=604800, description="A longer run counts as a crash.")


class DeliverySettings(Section, frozen=True):
    settle_s: float = Field(
        30, ge=0, le=86400, description="Nothing goes to a TPS until this long after the case's last slice."
    )
    first_retry_s: float = Field(2, gt=0, description="The wait after a first failure. It then doubles.")
    max_retry_s: float = Field(300, gt=0, le=86400, description="The longest wait between attempts.")
    alert_after_attempts: int = Field(8, ge=1, description="So many failures in a row raise an alert.")
    commitment_wait_s: float = Field(
        3600, gt=0, le=604800, description="A storage commitment that takes longer is asked for again."
    )


class FetchSettings(Section, frozen=True):
    every_s: float = Field(900, gt=0, le=86400, description="How often a waiting case asks its rule's PACS.")
    timeout_s: float = Field(900, gt=0, le=86400, description="How long a PACS may stay silent in a C-MOVE.")


class RetentionSettings(Section, frozen=True):
    keep_days: float = Field(
        90, gt=0, le=36500, description="Images and maps go this long after their patient's last case ended."
    )


class ConsoleSettings(Section, frozen=True):
    host: Host = Field("127.0.0.1", description="The address to listen on. Beyond loopback it needs TLS.")
    port: Port = Field(8112, description="The port to listen on.")
    certificate_file: str = Field("", description="A PEM certificate chain, which turns TLS on.")
    key_file: str = Field("", description="Its unencrypted key. Relative paths start in the node's home.")
    allow_plain_http: bool = Field(
        False, description="Allows any host without TLS, behind a proxy or a container's port mapping."
    )
    idle_logout_minutes: float = Field(30, gt=0, le=1440, description="An idle user is then logged out.")
    max_failed_logins: int = Field(5, ge=1, description="So many wrong passwords lock a name.")
    lockout_minutes: float = Field(15, gt=0, le=1440, description="How long a wrong password counts.")


class MonitoringSettings(Section, frozen=True):
    json_logs: bool = Field(False, description="Write the log as one JSON object a line.")
    metrics_token: str = Field("", description="The bearer token with which Prometheus reads /metrics.")
    webhook_url: str = Field(
        "", pattern=r"^(https?://\S+)?$", description="Each alert is posted here, without patient data."
    )


class Settings(Section, frozen=True):
    format_version: Literal[1] = 1
    dicom: DicomSettings = DicomSettings()
    matching: MatchingSettings = MatchingSettings()
    processing: ProcessingSettings = ProcessingSettings()
    delivery: DeliverySettings = DeliverySettings()
    fetch: FetchSettings = FetchSettings()
    retention: RetentionSettings = RetentionSettings()
    console: ConsoleSettings = ConsoleSettings()
    monitoring: MonitoringSettings = MonitoringSettings()
    checks: CheckLimits = CheckLimits()


def load_settings(path: Path) -> Settings:
    settings = validated(Settings, read_toml(path), subject=str(path))
    sections = {"dicom": settings.dicom, "console": settings.console}
    return settings.model_copy(update={name: _located(one, path.parent) for name, one in sections.items()})


def _located(section: Section, home_folder: Path) -> Section:
    files = {key: str(home_folder / name) for key, name in section if key.endswith("_file") and name}
    return section.model_copy(update=files)


def default_settings_text() -> str:
    """Every setting, commented out, so that a later release's defaults reach a site that set none."""
    lines = ["# Remove a setting's # to change it, then restart the node.", "format_version = 1"]
    for table, section in Settings():
        if isinstance(section, BaseModel):
            lines += ["", f"[{table}]"]
            for name, field in type(section).model_fields.items():
                lines += [f"## {field.description}"] if field.description else []
                lines.append(f"# {name} = {json.dumps(field.default)}")
    return "\n".join(lines) + "\n"
