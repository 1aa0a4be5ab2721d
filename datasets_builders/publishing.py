"""Put a finished dataset in its place, without harming anything that poolbench did not write."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from datasets_builders.card import is_untouched
from datasets_builders.errors import require
from datasets_builders.manifest import FILE_NAME, read_manifest

_OUR_TABLE = re.compile(r".+-\d{5}-[0-9a-f]{16}\.parquet")


def check_destination(out: Path) -> None:
    if not out.exists():
        return
    require(out.is_dir(), f"{out} is a file. Give --out a new folder.")
    if (out / FILE_NAME).exists():
        read_manifest(out)
        card = out / "README.md"
        edited = card.exists() and not is_untouched(card.read_bytes())
        require(not edited, f"{card} has been edited, and a new build would replace it. Move it, or change --out.")
    else:
        files = (path for path in out.rglob("*") if not path.is_dir() and not path.name.startswith("."))
        foreign = next((path for path in files if not _OUR_TABLE.fullmatch(path.name)), None)
        require(foreign is None, f"{out} is not a poolbench dataset and holds {foreign}. Give --out a new folder.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a folder to fill. At any moment `out` holds the old dataset whole, or the new one."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".poolbench-", dir=out if out.exists() else out.parent) as scratch:
        stage = Path(scratch) / "dataset"
        yield stage
        if not out.exists():
            stage.rename(out)
            return
        (out / "data").mkdir(exist_ok=True)
        tables = {path.replace(out / "data" / path.name) for path in list((stage / "data").iterdir())}
        for name in (FILE_NAME, "README.md"):
            (stage / name).replace(out / name)
        for path in set((out / "data").iterdir()) - tables:
            if _OUR_TABLE.fullmatch(path.name):
                path.unlink()
