"""What a worker process does with a job."""

import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import torch

from benchmark import environment
from benchmark.encoder_runs import run_encoder
from benchmark.jobs import Job
from benchmark.pooler_runs import run_pooler
from datasets_builders.errors import UserError, require
from datasets_builders.plugins import authors_traceback
from datasets_builders.reading import BuiltDataset
from leaderboard.records import Record


def execute(job: Job) -> Iterator[float | Record]:
    """Yields the share that is done, a few times a second, and each record as it is finished."""
    last = 0.0
    try:
        environment.prepare(torch.device(job.device), job.threads)
        built = _open(job.dataset, job.planned[0].fingerprint, job.planned[0].features_hash)
        for event in (run_encoder if job.method.is_encoder else run_pooler)(job, built):
            if isinstance(event, Record) or time.monotonic() - last > 0.25:
                last = time.monotonic()
                yield event
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(authors_traceback(error)) from None


@lru_cache(maxsize=1)
def _open(folder: Path, fingerprint: str, features_hash: str) -> BuiltDataset:
    built = BuiltDataset(folder)
    same = (built.manifest.fingerprint, built.manifest.features_hash) == (fingerprint, features_hash)
    require(same, f"{folder} was rebuilt while the command ran. Run it again.")
    return built
