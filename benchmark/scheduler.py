"""Spread jobs over worker processes, show their progress and store their records."""

from collections.abc import Sequence

import msgspec

from benchmark import saved_models
from benchmark.checking import CheckFailed
from benchmark.jobs import Job
from benchmark.worker import execute
from datasets_builders.errors import UserError
from datasets_builders.progress import progress_bars
from datasets_builders.workers import Worker, WorkerLost, spread
from leaderboard.records import Record, save

# cuBLAS reads this when CUDA starts, and without it results vary from run to run.
_ENVIRONMENT = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "PYTHONHASHSEED": "0"}


def run_jobs(jobs: Sequence[Job], workers: int, quiet: bool) -> list[Record]:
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
                        save(event, job.out)
                        records.append(event)
                    elif event > done:
                        bars.advance(overall, event - done)
                        bars.update(bar, completed=(done := event))
                job.checkpoint.unlink(missing_ok=True)
                bars.console.print(f"{title}: {_outcome(job, records)}")
            except (UserError, WorkerLost) as error:
                if worker.is_retired:  # Interrupted, which is no failure of the method.
                    raise
                for planned in job.planned[len(records) :]:
                    records.append(msgspec.structs.replace(planned, error=str(error)))
                    # A wrong method gets no row at all, and a run that was only repeated for its model keeps its own.
                    if not isinstance(error, CheckFailed) and not (job.saves_model and planned.path(job.out).exists()):
                        save(records[-1], job.out)
                bars.console.print(f"{title}: failed")
            bars.advance(overall, 1 - done)
            bars.remove_task(bar)
            return records

        return [record for records in spread(supervise, jobs, pool) for record in records]


def _title(job: Job) -> str:
    first = job.first
    seeds = f"seed {first.seed}" if len(job.planned) == 1 else f"{len(job.planned)} seeds"
    which = seeds if first.trial is None else f"trial {first.trial + 1}"
    return ", ".join([first.method, *([first.fold] if first.fold_count > 1 else []), which])


def _outcome(job: Job, records: Sequence[Record]) -> str:
    accuracy = f"{sum(record.metrics['accuracy'] for record in records) / len(records):.2f}%"
    if job.saves_model:
        return f"{accuracy}, saved as {job.first.beside(job.out, saved_models.SUFFIX)}"
    return f"{accuracy} on validation" if job.is_trial else accuracy
