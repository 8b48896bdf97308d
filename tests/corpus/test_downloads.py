import functools
import http.server
import logging
import threading
import zipfile

import pytest

from revsum_jax.config import DataConfig, load_config
from revsum_jax.corpus.sources import open_source
from revsum_jax.errors import UserError
from revsum_jax.tokens import vectors
from tests.support import amazon_rows, write_rows

NAME = "reviews_Musical_Instruments_5.json.gz"


@pytest.fixture
def server(tmp_path, empty_cache):
    """Serves `server.folder` on loopback, and lists the paths asked for in `server.requests`."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.requests.append(self.path)

    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.folder, server.requests = folder, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def read(config):
    splits = {}
    for split, review in open_source(config).read():
        splits.setdefault(split, []).append(review)
    return splits


def music(server):
    return load_config("music", {"data.snap_url": server.url}).data


def test_the_builder_gives_the_papers_split_in_file_order(server, empty_cache, capsys):
    rows = amazon_rows(2300)
    del rows[5]["reviewText"], rows[2100]["summary"]
    path = write_rows(server.folder / NAME, rows)

    downloaded = read(music(server))
    assert downloaded == read(DataConfig(path=path, split="paper"))
    assert [review.review for review in downloaded["test"]] == [
        row["reviewText"] for row in rows[1000:2000]
    ]
    assert len(list(empty_cache.glob("tfds/*/amazon_five_core/music/*/*.tfrecord*"))) == 3
    assert read(music(server)) == downloaded
    assert server.requests == [f"/{NAME}"]
    assert capsys.readouterr().out == ""


def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(server, empty_cache):
    place = empty_cache / "downloads" / NAME
    with pytest.raises(UserError) as failure:
        read(music(server))
    for part in (f"{server.url}/{NAME}", str(place), "--config.data.path"):
        assert part in str(failure.value)

    write_rows(place, amazon_rows(2005))
    assert len(read(music(server))["train"]) == 5


def test_a_download_that_is_not_the_data_is_named(server, empty_cache):
    (server.folder / NAME).write_text("<html>Please sign in</html>")
    with pytest.raises(UserError, match=f"{NAME} is truncated, damaged or not gzip.*Delete that"):
        read(music(server))
    assert [entry for entry in empty_cache.glob("tfds/*") if entry.is_dir()] == []


def test_glove_says_its_size_before_it_downloads(server, monkeypatch, caplog):
    with zipfile.ZipFile(server.folder / "glove.zip", "w") as archive:
        archive.writestr("glove.txt", "good 1 2\n")
    monkeypatch.setitem(vectors.DOWNLOADS, "glove.840B.300d", (f"{server.url}/glove.zip", "1 kB"))
    caplog.set_level(logging.INFO, "revsum_jax")

    path = vectors.vectors_file("glove.840B.300d")
    assert vectors.read_vectors(path, {"good"})["good"].tolist() == [1, 2]
    assert caplog.text.index("1 kB download") < caplog.text.index("Downloading")
