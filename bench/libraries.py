"""Compiles and launches the benchmark under any MPI library, tuned as its kind needs."""

import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

SOURCES = sorted(Path(__file__).parent.glob("*.c"))
JOB_LIMIT_S = 60


class BenchError(Exception):
    """What went wrong, and what to do about it."""


@dataclass(frozen=True)
class Kind:
    """How a family of libraries is launched, on a node and over TCP on loopback."""

    mark: str  # in what its launcher or its mpichversion says of itself
    flags: str
    binding: str = ""  # flags that give each of two ranks a core
    node: dict[str, str] = field(default_factory=dict)
    tcp: dict[str, str] = field(default_factory=dict)


METHANE = Kind("", "-hosts 127.0.0.1", "-bind-to core", tcp={"MPIR_CVAR_NOLOCAL": "1"})
MPICH_TCP = METHANE.tcp | {"FI_PROVIDER": "tcp", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}
OPEN_MPI_FLAGS = ("--allow-run-as-root --oversubscribe", "--bind-to core")
OPEN_MPI_TCP = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "tcp,self",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_osc": "^sm,ucx",
}
# The first that fits. Intel MPI and MVAPICH bind their ranks by themselves.
KINDS = [
    Kind("Open MPI", *OPEN_MPI_FLAGS, tcp=OPEN_MPI_TCP),
    Kind("OpenRTE", *OPEN_MPI_FLAGS, tcp=OPEN_MPI_TCP),
    Kind(
        "Intel(R) MPI",
        "-hosts localhost",
        node={"I_MPI_FABRICS": "shm", "I_MPI_SHM_HEAP": "1"},
        tcp={"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp"},
    ),
    Kind(
        "MVAPICH",
        "-hosts 127.0.0.1",
        node={"MVP_CH4_IPC_RNDV_PROTOCOL": "coop"},
        tcp=MPICH_TCP | {"MPIR_CVAR_CH4_NETMOD": "ofi"},
    ),
    Kind("", METHANE.flags, METHANE.binding, tcp=MPICH_TCP),
]


def run(command: list[str | Path], environment: dict[str, str]) -> tuple[int, str]:
    """Returns the status and all the output. A command that runs out of time is ended."""
    with subprocess.Popen(
        command,
        env=os.environ | environment,
        text=True,
        errors="replace",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as job:
        try:
            output = job.communicate(timeout=JOB_LIMIT_S)[0]
        except subprocess.TimeoutExpired as late:
            output = (late.output or b"").decode(errors="replace")
            return 1, f"{output}\nno end after {JOB_LIMIT_S} seconds"
        finally:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGTERM)
        return job.returncode, output


@dataclass
class Library:
    name: str
    launcher: Path
    kind: Kind = METHANE
    environment: dict[str, str] = field(default_factory=dict)
    program: Path = Path()
    version: str = "did not start"

    def compile(self, program: Path, fallback: "Library | None") -> None:
        """One that has no compiler wrapper runs the fallback's program, by the MPICH ABI."""
        name = self.launcher.name.replace("mpiexec", "mpicc").replace("mpirun", "mpicc")
        wrapper = self.launcher.with_name(name)
        if fallback and (wrapper == self.launcher or not wrapper.exists()):
            if not (self.launcher.parent.parent / "lib/libmpi.so.12").exists():
                raise BenchError(f"{self.name} has no {wrapper}. Install its development package.")
            self.program = fallback.program
            return
        one_compiler = dict.fromkeys(["MPICH_CC", "OMPI_CC", "I_MPI_CC"], "cc")
        command: list[str | Path] = [wrapper, "-O2", "-w", "-pthread", *SOURCES, "-o", program]
        status, output = run(command, self.environment | one_compiler)
        if status:
            raise BenchError(f"{wrapper} could not compile the benchmark:\n{output}")
        self.program = program

    def cases(self, ranks: int) -> list[str]:
        """Those that a job of this size can run."""
        names = run([self.program], self.environment)[1].split()
        return [name for name in names if ranks == 2 or not re.match("floor-(ring|tcp)", name)]

    def launch(self, transport: str, ranks: int, words: list[str]) -> tuple[int, str]:
        tuning = self.kind.tcp if transport == "tcp" else self.kind.node
        flags = self.kind.flags.split() + (self.kind.binding.split() if ranks == 2 else [])
        command: list[str | Path] = [self.launcher, *flags, "-n", str(ranks), self.program]
        return run([*command, *words], tuning | self.environment)


def find_peer(typed: str) -> Library:
    """Reads NAME=WHERE[,VARIABLE=VALUE...]."""
    name, _, rest = typed.partition("=")
    where, *settings = rest.split(",")
    if not name or not where or not all("=" in setting[1:] for setting in settings):
        raise BenchError(f'"{typed}" is no peer. Write NAME=PREFIX or NAME=MPIEXEC[,VAR=VALUE...].')
    path = Path(where).expanduser()
    found = shutil.which(path / "bin/mpiexec" if path.is_dir() else path)
    if not found:
        raise BenchError(f"{path} is neither a launcher nor a folder with bin/mpiexec in it.")
    launcher = Path(found).absolute()
    prefix = launcher.parent.parent
    environment = {
        "PATH": f"{launcher.parent}{os.pathsep}{os.environ['PATH']}",
        "LD_LIBRARY_PATH": str(prefix / "lib"),
    }
    about = run([launcher, "--version"], environment)[1]
    if launcher.with_name("mpichversion").exists() and "HYDRA" in about:
        about += run([launcher.with_name("mpichversion")], environment)[1]
    kind = next(kind for kind in KINDS if kind.mark in about)
    if "Intel" in kind.mark:
        environment["I_MPI_ROOT"] = str(prefix)
        environment["FI_PROVIDER_PATH"] = os.environ.get("FI_PROVIDER_PATH", str(prefix / "lib"))
    environment |= dict(setting.split("=", 1) for setting in settings)
    return Library(name, launcher, kind, environment)
