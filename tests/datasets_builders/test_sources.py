"""Archives, downloads from a local server, and the parsers."""

import hashlib
import io
import random
import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openpyxl
import pytest

from datasets_builders import UserError, build, specs
from datasets_builders.archives import open_source
from datasets_builders.builders import hmdb, images, ucf, utkinect
from datasets_builders.clips import Clip
from datasets_builders.downloads import Download
from datasets_builders.label_table import read_label_table
from datasets_builders.splits import hold_out, make_folds
from tests import making
from tests.making import write

TABLE = 'path,label,subject\na/1.avi,wave,s1\nb/2.avi,"sit, down",s2\n'
ROWS = [("a/1.avi", "wave", "s1"), ("b/2.avi", "sit, down", "s2")]


def read(path):
    return [(row.path, row.label, row.subject) for row in read_label_table(path)]


@pytest.mark.parametrize("kind", ["zip", "gztar", "rar"])
def test_an_archive_builds_like_its_folder(tmp_path, kind):
    source = making.feature_folder(tmp_path / "raw/toy", subjects=3)["source"]
    if kind == "rar":  # As HMDB51 comes: one inner archive for each class.
        inner = {c: making.rar({f"{p.name}": p.read_bytes() for p in (source / c).iterdir()}) for c in "abcd"}
        archive = write(tmp_path / "toy.rar", making.rar({f"{name}.rar": data for name, data in inner.items()}))
    else:
        archive = shutil.make_archive(tmp_path / "toy", kind, tmp_path / "raw")
    builds = [build("folder", source=place, out=tmp_path / "ds") for place in (source, archive)]
    assert builds[0].fingerprint == builds[1].fingerprint


@pytest.mark.parametrize("name", ["../escaped.txt", "/escaped.txt", "a/../../escaped.txt", "..\\escaped.txt", "link"])
def test_nothing_is_unpacked_outside_its_folder(tmp_path, fresh_cache, name):
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = (tarfile.SYMTYPE, "..") if name == "link" else (tarfile.REGTYPE, "")
        archive.addfile(member, io.BytesIO())
    with pytest.raises(UserError, match=r"bad\.tar .*(outside|link)"):
        open_source(tmp_path / "bad.tar")
    assert not list(tmp_path.rglob("*escaped*"))


@pytest.mark.parametrize("name", ["cut.zip", "cut.tar.gz", "cut.rar"])
def test_a_truncated_archive_is_named(tmp_path, fresh_cache, name):
    write(tmp_path / "raw/a.bin", data := random.Random(0).randbytes(5000))
    packed = shutil.make_archive(tmp_path / "whole", "zip" if name == "cut.zip" else "gztar", tmp_path / "raw")
    whole = making.rar({"a.bin": data}) if name == "cut.rar" else Path(packed).read_bytes()
    with pytest.raises(UserError, match=name):
        open_source(write(tmp_path / name, whole[:3000]))


def test_zip_names_keep_their_accents(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("café/x.txt", "x")
    assert [path.name for path in open_source(tmp_path / "a.zip").iterdir()] == ["café"]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=making.idx_folder(tmp_path / "site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_downloads_are_checked_and_failures_say_what_to_get(tmp_path, fresh_cache, server, monkeypatch):
    files = [tmp_path / "site" / official.url.rpartition("/")[2] for official in images.MNIST]
    local = [Download(f"{server}/{file.name}", f"md5:{hashlib.md5(file.read_bytes()).hexdigest()}") for file in files]
    monkeypatch.setattr(images, "MNIST", local)
    fetched, given = (
        build("mnist", out=tmp_path / "ds", **s) for s in ({"download": True}, {"source": tmp_path / "site"})
    )
    assert fetched.fingerprint == given.fingerprint
    write(tmp_path / "site/moved.zip", "<!DOCTYPE html><p>We have moved")
    for name, checksum in (("moved.zip", f"sha256:{'0' * 64}"), ("moved.zip", None), ("gone.zip", None)):
        with pytest.raises(UserError, match=f"Get {name} by hand from {server}/{name} and give it with --source"):
            Download(f"{server}/{name}", checksum).fetch("--source")


def test_official_files_come_over_tls():
    official = [
        ucf.VIDEOS,
        ucf.LISTS,
        hmdb.VIDEOS,
        hmdb.LISTS,
        images.CIFAR,
        *images.FASHION,
        *utkinect.STREAMS.values(),
    ]
    assert all(download.url.startswith("https://") for download in official)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "My labels\n\n" + TABLE + ",,\n\n",
        "Path;LABEL; Subject\na/1.avi;wave;s1\nb/2.avi;sit, down ;s2",
        "subject\tnotes\tlabel\tpath\ns1\t\twave\ta/1.avi\ns2\tx\tsit, down\tb/2.avi\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read(write(tmp_path / "labels.csv", text)) == ROWS


def test_a_workbook_with_a_cover_sheet(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (["Title"], [], ["path", "label", "subject"], *ROWS):
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert read(tmp_path / "labels.xlsx") == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE.replace('"', ""), "row 3 has more cells"),
        (TABLE.replace("s2", "S1"), "spells a subject in several ways"),
        (TABLE.replace("s2", ""), "row 3 has no subject"),
        (TABLE.replace("subject", "subject_id"), "Rename it to subject"),
        (TABLE.encode("utf-16"), "Save it as UTF-8"),
        ("path,label,split\na,b,val\n", "train or test"),
    ],
)
def test_an_ambiguous_table_names_its_cause(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read(write(tmp_path / "labels.csv", content))


def mutations(text, count=300):
    stream, junk = random.Random(0), [*',;:="\t\n\r\0 -./\\é²٣', "NaN", "9" * 5000, "1e999", "\ufeff"]
    for _ in range(count):
        pieces = list(text)
        for _ in range(stream.randint(1, 4)):
            start = stream.randrange(len(pieces) + 1)
            pieces[start : start + stream.choice((0, 1, 5))] = stream.choices(junk, k=stream.randint(0, 2))
        yield "".join(pieces)


RANGES = "s01_e01\n" + "".join(f"{action}: {index} {index + 5}\n" for index, action in enumerate(utkinect.ACTIONS))
PARSERS = {
    "table": (TABLE, "labels.csv", read),
    "ucf list": ("A/v_A_g01_c01.avi 1\nB/v_B_g02_c03.avi\n", "list.txt", lambda path: ucf._read_list(path, "AB")),
    "ucf classes": ("1 A\n2 B\n", "classInd.txt", ucf._read_classes),
    "hmdb list": (
        "x_a_1.avi 1 \ny_a_2.avi 2 \n",
        "a_test_split1.txt",
        lambda p: hmdb.hmdb51(splits=p.parent, split="1"),
    ),
    "ranges": (RANGES, "actionLabel.txt", utkinect.read_segments),
}


@pytest.mark.parametrize("parser", PARSERS)
def test_damaged_files_are_read_or_refused_by_name(tmp_path, parser):
    text, name, parse = PARSERS[parser]
    refusals = []
    for mutated in mutations(text):
        try:
            parse(write(tmp_path / name, mutated))
        except UserError as error:
            refusals.append(str(error))
    assert 50 < len(refusals) < 300 and all(name in refusal for refusal in refusals)


def test_damaged_method_strings_are_refused_or_survive_a_round_trip():
    known, kept = {"k": 1, "rate": 0.5, "on": False, "how": "a", "any": None}, 0
    for mutated in mutations("m:k=2,3,rate=1e-3,on=true,how=b,any=7", 3000):
        try:
            name, combinations = specs.parse_sweep(mutated)
            bound = specs.bind(name, known, combinations[0])
        except UserError:
            continue
        kept += 1
        assert specs.bind(name, known, specs.parse(specs.label("m", bound))[1]) == bound
    assert 100 < kept < 2900


@pytest.mark.parametrize("seed", range(20))
def test_folds_test_every_clip_once_and_split_no_group(seed):
    stream = random.Random(seed)
    clips = [
        Clip(str(index), stream.choice("abc"), f"g{stream.randrange(12)}") for index in range(stream.randint(20, 90))
    ]
    group_of, folds = {clip.id: clip.group for clip in clips}, make_folds(clips, stream.randint(2, 6), seed, {})
    assert sorted(clip for fold in folds for clip in fold.test) == sorted(group_of)
    held = hold_out(clips, 6, seed, {})
    for train, test in [*((fold.train, fold.test) for fold in folds), (group_of.keys() - held, held)]:
        assert test and not {group_of[clip] for clip in train} & {group_of[clip] for clip in test}
    shuffled = make_folds(stream.sample(clips, len(clips)), len(folds), seed, {})
    assert [set(fold.test) for fold in shuffled] == [set(fold.test) for fold in folds]
