"""Examines a node, running or not."""

import os
import stat
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from sqlalchemy import text
from sqlalchemy.exc import DatabaseError

from conversion.errors import InputError
from node.console.listener import listen, tls_files
from node.home import Home
from node.lock import is_running
from node.monitoring.finding import Finding, Grade, attempted
from node.monitoring.health import free_disk_bytes, is_disk_full
from node.monitoring.readiness import examine_readiness
from node.network.tls import server_context
from node.send.echo import echo_destination
from node.settings import MB, load_settings
from node.site.destinations import list_destinations

# A full-size case, with its inputs, result and deliveries, takes about 3 GB.
_COMFORTABLE_GB = 20


def examine(home: Home) -> list[Finding]:
    """What can be told at once, without calling anyone."""
    settings = attempted(
        "settings",
        lambda: (load_settings(home.settings_file), home.patterns),
        f"{home.settings_file} is valid.",
    )
    if settings.grade is Grade.PROBLEM:
        return [settings]
    return [settings, _privacy(home), _disk(home), *_ports(home), *examine_readiness(home)]


def examine_thoroughly(folder: Path) -> list[Finding]:
    """Also reads the whole database, and sends each destination an echo."""
    try:
        home = Home(folder)
        _ = home.settings
    except InputError as error:
        return [Finding(Grade.PROBLEM, "home", str(error))]
    if (database := _database(home)).grade is Grade.PROBLEM:
        return [database]
    names = [str(destination["name"]) for destination in list_destinations(home)]
    with ThreadPoolExecutor() as pool:
        echoes = pool.map(partial(_echo, home), names)
        return [database, *examine(home), *echoes]


def _database(home: Home) -> Finding:
    try:
        with home.reading() as session:
            verdict = session.scalar(text("PRAGMA quick_check(1)"))
    except DatabaseError as error:
        verdict = error.orig
    if verdict == "ok":
        return Finding(Grade.OK, "database", f"{home.database_file} is sound.")
    damage = " ".join(str(verdict).split())
    return Finding(Grade.PROBLEM, "database", f"{home.database_file} is damaged: {damage}. Restore a backup.")


def _echo(home: Home, name: str) -> Finding:
    return attempted("destination", partial(echo_destination, home, name), f"{name} answers an echo.")


def _privacy(home: Home) -> Finding:
    folder = home.folder
    if not os.access(folder, os.W_OK):
        return Finding(Grade.PROBLEM, "home", f"{folder} is not writable. Run rhonode as its owner.")
    if folder.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        return Finding(Grade.WARNING, "home", f"Other users can open {folder}. Run `chmod 700` on it.")
    return Finding(Grade.OK, "home", f"Only its owner can open {folder}.")


def _disk(home: Home) -> Finding:
    free_gb = free_disk_bytes(home) / MB / 1024
    free = f"{free_gb:.1f} GB are free"
    if is_disk_full(home):
        message = f"{free}, under dicom.min_free_disk_mb, so images are refused. Free some space."
        return Finding(Grade.PROBLEM, "disk", message)
    if free_gb < _COMFORTABLE_GB:
        return Finding(Grade.WARNING, "disk", f"{free}, enough for only a few cases. Free some space.")
    return Finding(Grade.OK, "disk", f"{free}.")


def _ports(home: Home) -> Iterator[Finding]:
    settings = home.settings
    if is_running(home):
        yield Finding(Grade.OK, "node", "The node is running.")
    else:
        yield Finding(Grade.WARNING, "node", "The node is not running. Start it with `rhonode serve`.")
        for setting, address in (("dicom", settings.dicom), ("console", settings.console)):
            free = f"{setting}.port, {address.port}, is free on {address.host}."
            yield attempted("port", partial(_try_port, address.host, address.port, setting), free)
    if settings.dicom.tls != "off":
        yield attempted("dicom", partial(server_context, settings.dicom), "Its certificate fits its key.")
    protocol = "HTTPS" if settings.console.certificate_file else "plain HTTP"
    yield attempted("console", partial(tls_files, home), f"It speaks {protocol} on {settings.console.host}.")


def _try_port(host: str, port: int, setting: str) -> None:
    listen(host, port, setting=setting).close()
