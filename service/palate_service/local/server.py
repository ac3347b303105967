"""A server process that does not outlive Palate."""

import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from palate_service.errors import UserError

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 30

# Its input closes when Palate dies, however it dies.
_WATCHER = 'read _; kill -CONT "$0"; kill "$0"'


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, preferred))
        except OSError:
            probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


class Server:
    def __init__(self, name: str, command: Sequence[str], folder: Path, port: int) -> None:
        self.name, self.port = name, port
        self.log_file = folder / "server.log"
        self._command = command
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._processes[0].pid

    def start(self) -> None:
        """Return once the server accepts connections."""
        try:
            self._launch()
            deadline = time.monotonic() + START_SECONDS
            while not self._is_listening():
                self.check()
                if time.monotonic() > deadline:
                    raise UserError(f"{self.name} did not start in time. See {self.log_file}.")
                time.sleep(0.02)
        except BaseException:
            self.stop()
            raise

    def check(self) -> None:
        if (code := self._processes[0].poll()) is not None:
            raise UserError(f"{self.name} exited with code {code}. See {self.log_file}.")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if not self._processes:
            return
        (server, watcher), self._processes = self._processes, []
        server.send_signal(signal.SIGCONT)
        server.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            server.wait(STOP_SECONDS)
        for process in (watcher, server):
            process.kill()
            process.communicate()

    def _launch(self) -> None:
        # In sessions of their own, so that Ctrl-C lets the worker stop before its servers do.
        with self.log_file.open("ab") as log:
            server = subprocess.Popen(
                self._command,
                cwd=self.log_file.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, str(server.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._processes = [server, watcher]

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0
