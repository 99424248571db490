"""A private Jupyter kernel in this interpreter, which leaves no process behind."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from smcca.progress import working
from smcca.runner.signals import signals_deferred

KERNEL_NAME = "python3"

# Otherwise glibc returns each large array to the system, and the next waits for fresh pages.
_REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**27), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_LONGEST_SOCKET_FOLDER = 80  # the path of a Unix socket holds about 100 bytes
_GRACE_SECONDS = 3
# The usual launcher loads a debugger, and drops the working folder from sys.path even if smcca is there.
_LAUNCH = (
    "import sys; sys.modules['debugpy'] = None; "
    "from ipykernel.kernelapp import launch_new_instance; launch_new_instance()"
)
# Imports make no garbage, and looking for it takes a fifth of their time.
_IMPORT = "import gc; gc.disable(); import {}; gc.freeze(); gc.enable(); del gc, smcca"


class Kernel(KernelManager):
    """A kernel manager that can stop the kernel's workers too, even after the kernel has died."""

    pid = 0
    preload = False
    connection: Any = None
    starting: ExitStack  # holds the line of progress that shows until this is closed

    def client(self, **options: Any) -> Any:
        self.connection = super().client(**options)
        if self.preload:  # the client idles for 0.2 s after the first reply, so the kernel imports meanwhile
            self.connection.kernel_info()
            self.connection.execute(_IMPORT.format("smcca.analysis.sections, smcca.plot.figure"), silent=True)
        return self.connection

    def halt(self, number: int = signal.SIGTERM) -> None:
        """The kernel leads a process group, which its workers inherit."""
        with suppress(OSError, psutil.Error):
            if os.name == "posix":
                os.killpg(self.pid, number)
            else:
                leader = psutil.Process(self.pid)
                for process in [*leader.children(recursive=True), leader]:
                    process.kill()

    def close(self) -> None:
        # SIGTERM comes first because joblib's tracker outlives it, to delete the data that workers shared.
        self.halt()
        deadline = time.monotonic() + _GRACE_SECONDS
        while os.name == "posix" and any(map(self._runs_in_group, psutil.pids())):
            if time.monotonic() > deadline:
                self.halt(signal.SIGKILL)
                break
            time.sleep(0.02)
        if self.connection is not None:
            self.connection.stop_channels()
        self.shutdown_kernel(now=True)

    def _runs_in_group(self, pid: int) -> bool:
        try:
            return os.getpgid(pid) == self.pid and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except (OSError, psutil.Error):
            return False


def _start_up_code(preload: bool) -> str:
    statements = ["import smcca.runner.signals"]
    if os.name == "posix":
        statements.append(f"smcca.runner.signals.end_with_parent({os.getpid()})")
    if not sys.stderr.isatty():
        statements.append("import smcca.progress; smcca.progress.to_log = True")
    return "; ".join([*statements, _IMPORT.format("smcca.runner.report" if preload else "smcca")])


@contextmanager
def running_kernel(preload: bool = False, threads: int | None = None) -> Iterator[Kernel]:
    """Start a kernel and return at once. With `preload`, it imports the library meanwhile."""
    with tempfile.TemporaryDirectory(prefix="smcca-") as private:
        kernel = Kernel(
            kernel_name=KERNEL_NAME,
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),  # not a user's own "python3"
            client_class="jupyter_client.asynchronous.AsyncKernelClient",  # which notices a dead kernel
            connection_file=str(Path(private, "kernel.json")),
        )
        kernel.starting, kernel.preload = ExitStack(), preload
        assert kernel.kernel_spec is not None
        kernel.kernel_spec.argv = [sys.executable, "-c", _LAUNCH, "-f", "{connection_file}"]
        if os.name == "posix" and len(os.fsencode(private)) <= _LONGEST_SOCKET_FOLDER:
            kernel.transport, kernel.ip = "ipc", str(Path(private, "socket"))
        arguments = [
            "--IPKernelApp.ignore_cwd=True",
            "--HistoryManager.enabled=False",
            "--InteractiveShell.colors=nocolor",
            f"--IPKernelApp.code_to_run={_start_up_code(preload)}",
        ]
        environment = (
            _REUSE_MEMORY
            | os.environ
            | {
                "IPYTHONDIR": private,  # --ipython-dir would drop a checkout from sys.path
                "PYTHONSAFEPATH": "1",  # a user's random.py is not the library's
            }
        )
        if threads:
            environment |= dict.fromkeys(_THREAD_VARIABLES, str(threads))
        try:
            with signals_deferred():
                kernel.start_kernel(
                    extra_arguments=arguments,
                    env=environment,
                    independent=os.name == "posix",  # its own watch on the parent would orphan its workers
                    stdout=subprocess.DEVNULL,  # the kernel sends both as messages too
                    stderr=subprocess.DEVNULL,
                )
                kernel.pid = kernel.provisioner.pid  # type: ignore[union-attr]
            with kernel.starting:
                kernel.starting.enter_context(working("Starting Python"))
                yield kernel
        finally:
            if kernel.pid:
                with signals_deferred():
                    kernel.close()
