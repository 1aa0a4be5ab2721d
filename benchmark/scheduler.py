"""Spread jobs over worker processes, show their progress and store their records."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from benchmark.jobs import Job
from benchmark.worker import execute
from datasets_builders.errors import UserError
from datasets_builders.progress import progress_bars
from datasets_builders.workers import Worker, WorkerLost, spread
from leaderboard.records import Record, save

# cuBLAS reads this when CUDA starts, and without it results vary from run to run.
_ENVIRONMENT = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "PYTHONHASHSEED": "0"}


def run_jobs(jobs: Sequence[Job], out: Path, workers: int, quiet: bool) -> list[Record]:
    """A job that fails gives failed records, and the others go on."""
    pool = [Worker(_ENVIRONMENT) for _ in range(min(workers, len(jobs)))]
    with progress_bars(quiet) as bars:
        overall = bars.add_task("All runs", total=len(jobs))

        def supervise(worker: Worker, job: Job) -> list[Record]:
            title = _title(job)
            bar, done, records = bars.add_task(title, total=1), 0.0, []
            try:
                for event in worker.stream(execute, job):
                    if isinstance(event, Record):
                        save(event, out)
                        records.append(event)
                    elif event > done:
                        bars.advance(overall, event - done)
                        bars.update(bar, completed=(done := event))
                accuracy = sum(record.metrics["accuracy"] for record in records) / len(records)
                bars.console.print(f"{title}: {accuracy:.2f}%")
            except (UserError, WorkerLost) as error:
                if worker.is_retired:  # Interrupted, which is no failure of the method.
                    raise
                for planned in job.planned[len(records) :]:
                    records.append(msgspec.structs.replace(planned, error=str(error)))
                    save(records[-1], out)
                bars.console.print(f"{title}: failed")
            bars.advance(overall, 1 - done)
            bars.remove_task(bar)
            return records

        return [record for records in spread(supervise, jobs, pool) for record in records]


def _title(job: Job) -> str:
    first = job.planned[0]
    seeds = f"seed {first.seed}" if len(job.planned) == 1 else f"{len(job.planned)} seeds"
    return ", ".join([first.method, *([first.fold] if first.fold_count > 1 else []), seeds])
