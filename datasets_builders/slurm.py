"""Tasks as Slurm job arrays, through submitit. The cache and every folder that a task uses must be shared."""

import pickle
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from tempfile import mkdtemp
from typing import Any, TypeVar

import cloudpickle

from datasets_builders.cache import cache_folder
from datasets_builders.errors import UserError, require
from datasets_builders.executors import REPEATABLE, Outcome, Watch
from datasets_builders.hardware import choose_precision
from datasets_builders.workers import ONE_THREAD, WorkerLost

T = TypeVar("T")
_ARRAY_SIZE = 1000  # Slurm's default limit is 1,001.


class Slurm:
    """`shards` is both the number of extraction jobs and the most jobs of one array that run at once."""

    def __init__(
        self,
        device: str,
        precision: str,
        threads: int,
        partition: str = "",
        account: str = "",
        qos: str = "",
        constraint: str = "",
        gpus: int = 0,
        cpus: int = 0,
        memory_gb: int = 0,
        minutes: int = 240,
        shards: int = 32,
    ) -> None:
        require(bool(find_spec("submitit")), "Slurm needs the extra: pip install '.[slurm]' in the clone.")
        require(bool(shutil.which("sbatch")), "There is no sbatch here. Run this on a Slurm login node.")
        require(minutes >= 3 and shards >= 1, "slurm: minutes must be at least 3, and shards at least 1.")
        self.device, self.shards = "cuda" if gpus else "cpu", shards
        require(device in ("auto", self.device), "With Slurm, leave out --device and ask for a GPU with slurm:gpus=1.")
        # This machine's instructions say nothing of the nodes'.
        self.precision = choose_precision("float32" if precision == "auto" else precision, self.device)
        chosen = {"partition": partition, "account": account, "qos": qos, "constraint": constraint}
        chosen |= {"gres": f"gpu:{gpus}" if gpus else "", "mem": f"{memory_gb}G" if memory_gb else ""}
        environment = REPEATABLE | ONE_THREAD | {"PYTHONSAFEPATH": "1"}
        self.settings = {key: value for key, value in chosen.items() if value} | {
            "job_name": "poolbench",
            "time": minutes,
            "cpus_per_task": max(cpus, threads),
            "array_parallelism": shards,
            "setup": [f"export {name}={value}" for name, value in environment.items()],
        }

    def run(self, function: Callable[[T], Iterable[Any]], tasks: Sequence[T], watch: Watch) -> Iterator[Outcome]:
        import submitit
        from submitit.core.utils import FailedJobError, UncompletedJobError

        folder, waiting, keep_logs = mkdtemp(prefix="job-", dir=cache_folder("slurm")), dict[int, Any](), False
        executor = submitit.SlurmExecutor(folder, max_num_timeout=100)
        executor.update_parameters(**self.settings)
        try:
            for start in range(0, len(tasks), _ARRAY_SIZE):
                calls = [_Call(sys.path, cloudpickle.dumps((function, task))) for task in tasks[start:][:_ARRAY_SIZE]]
                try:
                    waiting |= dict(enumerate(executor.submit_array(calls), start))
                except FailedJobError as error:
                    raise UserError(f"Slurm refused the jobs: {str(error).strip().splitlines()[0]}") from None
            while waiting:
                time.sleep(1)
                for index in [index for index, job in waiting.items() if job.done()]:
                    job = waiting.pop(index)
                    try:
                        items, failure = job.result()
                    except UncompletedJobError:
                        items, keep_logs = [], True
                        failure = WorkerLost(f"its Slurm job {job.job_id} ended as {job.state}; see {job.paths.stderr}")
                    if isinstance(failure, OSError):
                        raise failure
                    for item in items:
                        watch(index, item)
                    yield index, failure
        finally:
            for job in waiting.values():
                job.cancel(check=False)
            if not keep_logs:
                shutil.rmtree(folder, ignore_errors=True)


@dataclass
class _Call:
    path: list[str]
    payload: bytes

    def __call__(self) -> tuple[list[Any], Exception | None]:
        sys.path += [entry for entry in self.path if entry not in sys.path]
        function, task = pickle.loads(self.payload)
        try:
            return [item for item in function(task) if not isinstance(item, float)], None  # Progress is stale by now.
        except (UserError, OSError) as error:
            return [], error

    def checkpoint(self) -> Any:
        """submitit calls this on pre-emption or at the time limit. The task finds its own checkpoint or cache."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)
