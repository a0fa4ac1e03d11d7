"""A real PostgreSQL server on loopback, in a folder of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import psycopg

# PostgreSQL refuses to run as root.
USER = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def find_programs():
    on_path = [Path(found).resolve() for found in [shutil.which("initdb")] if found]
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return next((initdb.parent for initdb in (*debian, *on_path)), None)


class Server:
    def __init__(self, programs):
        self.programs = programs
        self.folder = Path(tempfile.mkdtemp(prefix="thoughtline-pg-"))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def __enter__(self):
        if USER:
            shutil.chown(self.folder, USER)
        self._run(
            "initdb",
            "--auth=trust",
            "--username=test",
            "--no-sync",
            "--encoding=UTF8",
            "--no-locale",
        )
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        base, name = f"postgresql://test@127.0.0.1:{self.port}", f"db{uuid4().hex}"
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{base}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=USER, cwd=self.folder, stdout=subprocess.DEVNULL)
