"""Runs the console in a process of its own, so that loading images never delays receiving."""

import logging
import multiprocessing
import socket
import threading
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

from node.child_process import become_child
from node.console.listener import listen, tls_files
from node.home import Home
from node.monitoring.logs import start_logging

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 2.0


class Console:
    """Serves inside a `with` block, at `url`. `port` overrules the settings; 0 is any free one."""

    def __init__(self, home: Home, port: int | None = None) -> None:
        self._home = home
        self._port = home.settings.console.port if port is None else port
        self._tls = tls_files(home)
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        host = self._home.settings.console.host
        # The port is open from here on, and stays so while the process starts or is replaced.
        self._listener = listen(host, self._port, setting="console")
        authority = f"{f'[{host}]' if ':' in host else host}:{self._listener.getsockname()[1]}"
        self.url = f"{'https' if self._tls else 'http'}://{authority}"
        self._keeper = threading.Thread(target=self._keep_running, name="console")
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._keeper.join()
        self._listener.close()

    def _keep_running(self) -> None:
        process = self._start()
        while not self._stopping.wait(_LOOK_EVERY_S):
            if not process.is_alive():
                log.error("The console ended with exit code %s, and is started again.", process.exitcode)
                process = self._start()
        # Each decision is one transaction, so there is nothing to wait for.
        process.kill()
        process.join()

    def _start(self) -> BaseProcess:
        process = multiprocessing.get_context("spawn").Process(
            target=_serve,
            args=(self._home.folder, self._listener, self._tls),
            name="rhonode-console",
            daemon=True,
        )
        process.start()
        return process


def _serve(home_folder: Path, listener: socket.socket, tls: tuple[str, str] | None) -> None:
    become_child()

    import uvicorn

    from node.console.app import build_app

    home = Home(home_folder)
    start_logging(as_json=home.settings.monitoring.json_logs)
    certificate, key = tls or (None, None)
    config = uvicorn.Config(
        build_app(home),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_config=None,
        # A search puts a patient's name in the address.
        access_log=False,
        server_header=False,
    )
    # asyncio sets this only on sockets that it has made, and without it a small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Outside the main thread, uvicorn leaves the signals alone.
    server = threading.Thread(target=uvicorn.Server(config).run, args=([listener],))
    server.start()
    server.join()
