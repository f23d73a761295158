import errno
import io
import os
import pickle
import random
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from damage import DAMAGES

from hoplab.data.datasets import named
from hoplab.errors import HoplabError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        body = server.files.get(self.path.lstrip("/"))
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write((body or b"")[: server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("HOPLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HOPLAB_DATA", str(tmp_path / "shared"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.cut_at = {"TOY.zip": toy_archive()}, [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield server
        server.shutdown()


def toy_archive():
    """Forty graphs of one edge each, in the TU format."""
    tables = {
        "A": [line for n in range(1, 80, 2) for line in (f"{n}, {n + 1}", f"{n + 1}, {n}")],
        "graph_indicator": [str(n // 2 + 1) for n in range(80)],
        "graph_labels": [str(n % 2) for n in range(40)],
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, lines in tables.items():
            archive.writestr(f"TOY/TOY_{name}.txt", "\n".join(lines) + "\n")
    return packed.getvalue()


def test_a_set_is_downloaded_once(server):
    assert [named.tu("TOY", server.url).num_items for _ in range(2)] == [40, 40]
    assert server.requests == ["/TOY.zip"]


def test_a_cut_download_does_not_spoil_the_next(server):
    server.cut_at = 100
    with pytest.raises(HoplabError, match="Could not download TUDataset/TOY"):
        named.tu("TOY", server.url)
    server.cut_at = None
    assert named.tu("TOY", server.url).num_edges == 80


def test_a_failed_download_says_which_files_go_where(server, tmp_path):
    with pytest.raises(HoplabError) as caught:
        named.webkb("Texas", server.url)
    message = str(caught.value)
    assert str(tmp_path / "cache/raw/WebKB/texas/raw") in message
    assert f"{server.url}/splits/texas_split_0.6_0.2_9.npz" in message


@pytest.mark.parametrize("damage", DAMAGES)
def test_any_damaged_file_of_the_cache_is_made_again(server, tmp_path, damage):
    expected, rng = named.tu("TOY", server.url).fingerprint, random.Random(0)
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.stat().st_size]
    assert {path.suffix for path in files} == {".txt", ".pt", ".json"}
    # A folder with no checksums holds files that the user put there, so those go last.
    for path in sorted(files, key=lambda path: path.suffix == ".json"):
        damage(path, rng)
        assert named.tu("TOY", server.url).fingerprint == expected, path


def test_an_edited_raw_file_is_never_lost_or_served_stale(server, tmp_path):
    named.tu("TOY", server.url)
    edit = "0\n1\n2\n3\n" * 10
    shutil.copytree(tmp_path / "cache/raw/TUDataset", tmp_path / "own")
    (tmp_path / "cache/raw/TUDataset/TOY/raw/TOY_graph_labels.txt").write_text(edit)
    assert named.tu("TOY", server.url).target.width == 2
    assert (tmp_path / "cache/raw/TUDataset/TOY/raw/.TOY_graph_labels.txt.changed").read_text() == edit
    shared = shutil.copytree(tmp_path / "own", tmp_path / "shared/TUDataset")
    (shared / "TOY/raw/TOY_graph_labels.txt").write_text(edit)
    assert named.tu("TOY", server.url).target.width == 4


@pytest.mark.parametrize("number", [errno.EROFS, errno.EACCES, errno.ENOSPC])
@pytest.mark.parametrize("is_filled", [False, True])
def test_a_cache_that_takes_no_writes_stops_nothing(server, tmp_path, monkeypatch, number, is_filled):
    real_mkdir = Path.mkdir

    def mkdir(path, *arguments, **options):
        if path.is_relative_to(tmp_path / "cache"):
            raise OSError(number, os.strerror(number))
        real_mkdir(path, *arguments, **options)

    if is_filled:
        named.tu("TOY", server.url)
    monkeypatch.setattr(Path, "mkdir", mkdir)
    assert named.tu("TOY", server.url).num_items == 40
    assert len(server.requests) == 1 or not is_filled


def test_a_full_disk_is_not_blamed_on_the_users_files(server, monkeypatch):
    def save(*_):
        try:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError:
            raise RuntimeError("unexpected pos 64 vs 0") from None  # as torch reports it

    monkeypatch.setattr("torch.save", save)
    with pytest.raises(HoplabError, match=r"^There is no room in .* Free some, or set TMPDIR.$"):
        named.tu("TOY", server.url)


def test_two_processes_prepare_one_set_at_once(server, cli):
    arguments = [
        "train",
        "data=tu",
        "data.name=TOY",
        f"data.url={server.url}",
        "trainer.max_epochs=1",
        "wandb.mode=disabled",
    ]
    with ThreadPoolExecutor(2) as threads:
        outputs = [done.stdout for done in threads.map(lambda _: cli(*arguments), range(2))]
    assert server.requests == ["/TOY.zip"]
    assert all("40 graphs" in output for output in outputs)
    assert len({output.splitlines()[-1] for output in outputs}) == 2  # equal runs, two folders


def test_planetoid_downloads_and_unknown_pickles_are_never_opened(real_data, server, tmp_path):
    class Tell:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "opened"),)

    genuine = {path.name: path.read_bytes() for path in (real_data / "Planetoid/Cora/raw").iterdir()}
    server.files = genuine | {"ind.cora.graph": pickle.dumps(Tell())}
    with pytest.raises(HoplabError, match=r"ind\.cora\.graph does not match its known SHA-256"):
        named.planetoid("cora", server.url)
    server.files = genuine
    assert named.planetoid("cora", server.url).num_nodes == 2708

    shared = shutil.copytree(tmp_path / "cache/raw/Planetoid", tmp_path / "shared/Planetoid")
    (shared / "Cora/raw/ind.cora.x").write_bytes(pickle.dumps(Tell()))
    with pytest.raises(HoplabError, match="so it was not opened"):
        named.planetoid("cora", server.url)
    assert not (tmp_path / "opened").exists()
