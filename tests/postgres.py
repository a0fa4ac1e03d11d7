"""A real PostgreSQL server, and a real PgBouncer, on loopback and in a folder of their own."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg

# PostgreSQL refuses to run as root.
USER = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def find_programs():
    on_path = [Path(found).resolve() for found in [shutil.which("initdb")] if found]
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return next((initdb.parent for initdb in (*debian, *on_path)), None)


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """Only a benchmark needs `fsync`: no test cuts the machine's power."""

    def __init__(self, programs, fsync=False):
        self.programs, self.fsync = programs, fsync
        self.folder = Path(tempfile.mkdtemp(prefix="thoughtline-pg-"))
        self.port = free_port()
        self._reused = None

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
        options += f" -c fsync={self.fsync}"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        base, name = f"postgresql://test@127.0.0.1:{self.port}", f"db{uuid4().hex}"
        with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{base}/{name}"

    def emptied_database(self):
        """The same database each time, with nothing in it. A new one has 300 files."""
        self._reused = self._reused or self.new_database()
        with psycopg.connect(self._reused, autocommit=True) as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self._reused

    def dump(self, url):
        return subprocess.check_output([self.programs / "pg_dump", "--clean", url])

    def restore(self, url, dump):
        command = [self.programs / "psql", "-X", "-1", "-v", "ON_ERROR_STOP=1", url]
        subprocess.run(command, input=dump, check=True, stdout=subprocess.DEVNULL)

    @contextmanager
    def pgbouncer(self, program, url):
        """The URL of a database through a pooler in transaction mode, with two backends."""
        port, settings = free_port(), self.folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\n"
            "default_pool_size = 2\nserver_round_robin = 1\n"
        )
        pooled = url.replace(f":{self.port}/", f":{port}/")
        with subprocess.Popen([program, "--quiet", settings], user=USER) as process:
            try:
                while not _answers(pooled):
                    assert process.poll() is None, "PgBouncer did not start."
                    time.sleep(0.02)
                yield pooled
            finally:
                process.kill()

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=USER, cwd=self.folder, stdout=subprocess.DEVNULL)


def _answers(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True
