"""`rhonode serve`."""

import logging
import os
import signal
import threading
from typing import Annotated

import typer

from node.cli.options import DEFAULT_HOME, HomeFolder, open_home

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def serve(
    port: Annotated[
        int | None, typer.Option(help="Default: the settings', 11112. 0 is any free port.")
    ] = None,
    ae_title: Annotated[str | None, typer.Option(help="Default: the settings', RHONODE.")] = None,
    console_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: the settings', 8112. 0 is any free port.")
    ] = None,
    home: HomeFolder = DEFAULT_HOME,
) -> None:
    """Receive, process and deliver, until stopped with Ctrl-C or SIGTERM."""
    from node.console.process import Console
    from node.monitoring.logs import start_logging
    from node.server import Node
    from node.site.sources import list_sources

    os.umask(0o077)
    site = open_home(home)
    start_logging(as_json=site.settings.monitoring.json_logs)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with Node(site, port, ae_title=ae_title) as node, Console(site, console_port) as console:
        log.info("The console is at %s.", console.url)
        log.info("%s is listening on %s port %d.", node.dicom.ae_title, node.dicom.host, node.port)
        if not list_sources(node.home):
            log.warning("No sender is registered yet, so all are turned away. Run `rhonode source add`.")
        stop.wait()
        log.info("Stopping.")
