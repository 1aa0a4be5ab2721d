"""The `poolbench` command: a thin shell over the Python functions. Heavy imports wait until a command needs them."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import benchmark
import datasets_builders
import leaderboard
from datasets_builders.catalogue import BUILDERS
from datasets_builders.errors import UserError

app = typer.Typer(
    help="The benchmark for temporal pooling. Start with `poolbench demo`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_METHOD = "A name or a .py file, with parameters: rebof:codewords=256."

Dataset = Annotated[Path, Argument(help="A folder that `build` wrote.")]
Results = Annotated[Path, Argument(help="A folder that `run` wrote.")]
Published = Annotated[bool, Option("--published", help="Add the leaderboard's rows for the same datasets.")]
Features = Annotated[Path | None, Option(help="One .npy file for each video, in place of --source.")]
Splits = Annotated[Path | None, Option(help="The official split lists.")]
Classes = Annotated[str | None, Option(help="The classes to use, as A,B,C.")]
Labels = Annotated[Path | None, Option(help="A table of path, label, subject and split. utkinect: actionLabel.txt.")]
Download = Annotated[bool, Option("--download", help="Fetch the official files that were not given.")]
Name = Annotated[str | None, Option(help="The dataset's name in tables.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[str, Option(help="auto, float32 or bfloat16. auto is bfloat16 on a CPU that has it.")]
Workers = Annotated[int | None, Option(help="How many work at once. Default: one for each core.")]
Executor = Annotated[str, Option(help="local, or slurm with settings: slurm:partition=gpu,gpus=1.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in arguments.items() if value is not None and value is not False and value != []
    }


@app.command()
def demo(out: Annotated[Path, Option(help="The folder to write.")] = Path("poolbench-demo")) -> None:
    """Build, run and report on small built-in videos. Needs no download."""
    benchmark.demo(out)
    print(f"\nPlots and tables: {out / 'report' / 'index.html'}")


@app.command("list")
def list_(
    kind: Annotated[str | None, Argument(help="datasets, extractors, methods, protocols or experiments.")] = None,
) -> None:
    """Show what can be built and run."""
    from benchmark.listing import describe

    print(describe(kind))


@app.command()
def build(
    dataset: Annotated[str, Argument(help=f"One of: {', '.join(BUILDERS)}.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    source: Annotated[Path | None, Option(help="The data as downloaded: a folder, or a zip, tar or rar.")] = None,
    features: Features = None,
    splits: Splits = None,
    classes: Classes = None,
    split: Annotated[str | None, Option(help="ucf101, hmdb51: the official splits to use. Default: 1,2,3.")] = None,
    labels: Labels = None,
    stream: Annotated[str | None, Option(help="utkinect: rgb (the default) or skeleton.")] = None,
    test_subjects: Annotated[
        str | None, Option(help="utkinect: as in 6,7,8,9,10 (the default), or `each` to leave one out at a time.")
    ] = None,
    variant: Annotated[str | None, Option(help="unn: colour, infrared, gazeear or gaze-region.")] = None,
    frames: Annotated[int | None, Option(help="Exactly this many evenly spaced steps a clip.")] = None,
    every: Annotated[int | None, Option(help="folder, unn: keep every N-th frame, so that lengths vary.")] = None,
    folds: Annotated[int | None, Option(help="folder, unn: how many folds to make. Default: 5.")] = None,
    seed: Annotated[int | None, Option(help="The seed of the folds or the generator. Default: 0.")] = None,
    download: Download = False,
    extractor: Annotated[
        str | None, Option(help="A timm model or one of `list extractors`. Default: inception_v3.tv_in1k.")
    ] = None,
    decoder: Annotated[str, Option(help="pyav or decord.")] = "pyav",
    device: Device = "auto",
    precision: Precision = "auto",
    workers: Workers = None,
    executor: Executor = "local",
    materialize: Annotated[bool, Option("--materialize", help="Store features in every row.")] = False,
    name: Name = None,
    quiet: Quiet = False,
) -> None:
    """Turn videos or features into a HuggingFace dataset."""
    settings = _given(locals())
    datasets_builders.build(settings.pop("dataset"), **settings)


@app.command()
def audit(
    dataset: Dataset,
    sheet: Annotated[Path | None, Option(help="The contact sheet to write. Default: DATASET-sheet.png.")] = None,
    source: Annotated[Path | None, Option(help="The videos, if they have moved since the build.")] = None,
) -> None:
    """Show class balance, lengths, leaks and suspect labels, and draw a contact sheet."""
    print(datasets_builders.audit(dataset))
    sheet = sheet or dataset.resolve().with_name(f"{dataset.resolve().name}-sheet.png")
    print(f"Contact sheet: {datasets_builders.write_contact_sheet(dataset, sheet, source)}")


@app.command()
def join(
    dataset: Dataset,
    out: Annotated[Path, Option(help="The folder to write.")],
    variant: Annotated[str, Option(help="pairs, triples, buried or gap.")] = "pairs",
    classes: Annotated[str | None, Option(help="The classes to join, as A,B,C. Default: all.")] = None,
    background: Annotated[
        str | None, Option(help="buried, gap: the classes that fill space. Default: the last 30%.")
    ] = None,
    seed: Annotated[int | None, Option(help="buried, gap: the seed of the cuts. Default: 0.")] = None,
    materialize: Annotated[bool, Option("--materialize", help="Store features in every row.")] = False,
    name: Name = None,
    quiet: Quiet = False,
) -> None:
    """Make the AB and BA joins of any built dataset, or a harder variant."""
    datasets_builders.join(**_given(locals()))


@app.command()
def export(
    dataset: Dataset,
    out: Annotated[Path, Option(help="A new folder for the videos.")],
    source: Annotated[Path | None, Option(help="The videos, if they have moved since the build.")] = None,
    fold: Annotated[str | None, Option(help="Default: the first.")] = None,
    size: Annotated[str, Option(help="Width and height.")] = "320x240",
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Write a dataset's examples, such as its AB joins, as playable videos."""
    datasets_builders.export(**_given(locals()))


@app.command()
def new(name: Annotated[str, Argument(help="The method's name. The file is NAME.py.")]) -> None:
    """Write a working pooler to start from."""
    path = benchmark.new(name)
    print(f"Wrote {path}. Edit it, then: poolbench check {shlex.quote(str(path))}")


@app.command()
def check(
    method: Annotated[str, Argument(help=_METHOD)],
    in_dim: Annotated[int, Option(help="The width of the made-up steps.")] = 64,
) -> None:
    """Test each promise of the method contract."""
    benchmark.check(method, in_dim=in_dim)


@app.command()
def run(
    dataset: Dataset,
    methods: Annotated[list[str], Option("--method", "-m", help=_METHOD)],
    out: Annotated[Path, Option(help="The folder for records. Runs that it holds are skipped.")],
    seeds: Annotated[int | None, Option(help="How many seeds. Default: 3.")] = None,
    protocol: Annotated[str, Option(help="standard or paper, with parameters: standard:lr=1e-3.")] = "standard",
    epochs: Annotated[int | None, Option(help="Train exactly this long, on the whole training split.")] = None,
    tune: Annotated[int | None, Option(help="Give each method this many trials on validation groups.")] = None,
    spatial: Annotated[str | None, Option(help="The pooler for each frame's map. Default: mean.")] = None,
    save: Annotated[bool, Option("--save", help="Keep each trained model, for `predict`.")] = False,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: Workers = None,
    threads: Annotated[int, Option(help="CPU threads for each run.")] = 1,
    executor: Executor = "local",
    cuda_graphs: Annotated[bool, Option("--cuda-graphs", help="Replay each update as a CUDA graph.")] = False,
    quiet: Quiet = False,
) -> None:
    """Train and test methods over repeated seeds."""
    benchmark.run(**_given(locals()))


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A .safetensors file that `run --save` wrote, or its folder.")],
    videos: Annotated[list[Path], Argument(help="Videos, frame folders, .npy features or pictures.")],
    top: Annotated[int, Option(help="How many classes to show.")] = 3,
    join: Annotated[bool, Option("--join", help="The videos are the parts of one example.")] = False,
    method: Annotated[str | None, Option(help="The method's file, if it is not registered.")] = None,
    spatial: Annotated[str | None, Option(help="The spatial pooler's file, likewise.")] = None,
    extractor: Annotated[str | None, Option(help="The extractor, if it needs a file.")] = None,
) -> None:
    """Show a video's likeliest classes."""
    for video, classes in benchmark.predict(**_given(locals())).items():
        print("\n".join([video, *(f"  {share:6.1%}  {name}" for name, share in classes)]))


@app.command()
def report(
    results: Annotated[Path | None, Argument(help="A folder that `run` or `submit` wrote.")] = None,
    out: Annotated[Path | None, Option(help="Also write tables, figures and index.html here.")] = None,
    published: Published = False,
    bootstrap: Annotated[bool, Option(help="Read the predictions, for intervals, ties and confusions.")] = True,
) -> None:
    """Print accuracy and timing tables."""
    leaderboard.report(**locals())


@app.command()
def compare(
    results: Results,
    method: Annotated[str, Argument(help="Yours.")],
    others: Annotated[list[str] | None, Argument(help="What to compare it with. Default: every other.")] = None,
    published: Published = False,
) -> None:
    """Say whether one method is better than another."""
    print("\n".join(leaderboard.compare(**_given(locals()))))


@app.command()
def reproduce(
    experiment: Annotated[str, Argument(help="One of `list experiments`, or a .toml file.")],
    out: Annotated[Path | None, Option(help="The folder to write. Default: the experiment's name.")] = None,
    source: Annotated[list[str] | None, Option(help="The data as downloaded: PATH, or NAME=PATH for each.")] = None,
    dataset: Annotated[list[str] | None, Option(help="A finished build in place of --source, likewise.")] = None,
    features: Features = None,
    splits: Splits = None,
    labels: Labels = None,
    classes: Classes = None,
    download: Download = False,
    builder: Annotated[str | None, Option(help="A stand-in for the experiment's builder, such as folder.")] = None,
    extractor: Annotated[str | None, Option(help="A stand-in for its extractors.")] = None,
    extractor_options: Annotated[str | None, Option(help="Added to each extractor: short_side=64,rate=3.")] = None,
    name: Name = None,
    seeds: Annotated[int | None, Option(help="In place of the experiment's.")] = None,
    epochs: Annotated[int | None, Option(help="In place of the protocol's.")] = None,
    estimate: Annotated[bool, Option("--estimate", help="Say how long it would take, and stop.")] = False,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Build, run and report a table or figure of a paper, with the paper's figures beside ours."""
    benchmark.reproduce(**_given(locals()))


@app.command()
def submit(
    results: Results,
    methods: Annotated[list[str] | None, Option("--method", "-m", help="Default: those that came from files.")] = None,
    name: Annotated[str | None, Option(help="The submission's folder. Default: the method's name.")] = None,
    out: Annotated[Path, Option(help="Where that folder goes.")] = Path("leaderboard/submissions"),
) -> None:
    """Pack a method's file, records and predictions for a pull request."""
    print(f"Wrote {benchmark.submit(**_given(locals()))}. Commit that folder and open a pull request.")


@app.command()
def verify(
    submissions: Annotated[Path | None, Argument(help="A submission, or a folder of them. Default: ours.")] = None,
    rerun: Annotated[bool, Option("--rerun", help="Also repeat a seed. This runs the submitted code.")] = False,
    datasets: Annotated[list[Path] | None, Option("--dataset", help="A build to repeat it on.")] = None,
    mark: Annotated[bool, Option("--mark", help="List the repeated rows as verified, beside the submission.")] = False,
) -> None:
    """Recompute a submission's scores, and check its hashes, protocol, tuning budget and seeds."""
    benchmark.verify(**_given(locals()))


@app.command()
def cache(
    prune: Annotated[str | None, Option(help="Delete one kind of entry, or all.")] = None,
    older_than: Annotated[float, Option(help="Only those made more than this many days ago.")] = 0,
) -> None:
    """Show or prune the cache. POOLBENCH_CACHE moves it."""
    from datasets_builders.cache import cache_root
    from datasets_builders.housekeeping import KINDS

    if prune:
        print(f"Freed {datasets_builders.prune_cache(prune, older_than) / 1e6:,.1f} MB.")
    print(cache_root())
    for kind, (count, size) in datasets_builders.cache_usage().items():
        print(f"  {kind:<10}{count:>9,} entries{size / 1e6:>12,.1f} MB  {KINDS[kind]}")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="poolbench")
    except (UserError, leaderboard.ResultsError) as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"Error: {cause}. Finished work is kept. Mend that, or choose another --out or POOLBENCH_CACHE.")
