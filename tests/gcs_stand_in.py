"""Enough of Cloud Storage's JSON API, on loopback, for gcsfs and TensorStore.

It has one bucket, "bucket". An object appears whole, and can't be renamed, copied or appended to.
"""

import contextlib
import datetime
import email
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

_ROUTE = re.compile(r"(?:/upload|/download)?/storage/v1/b/bucket(?:/?(o)(?:/(.*))?)?/?")


class Stored(NamedTuple):
    content: bytes
    generation: int
    updated: str


class Bucket(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.uploads, self.unsupported = {}, {}, []
        self.lock, self._generations = threading.Lock(), itertools.count(1)

    def put(self, name, content):
        now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        self.objects[name] = Stored(content, next(self._generations), now)

    def describe(self, name):
        content, generation, updated = self.objects[name]
        return {
            **{"kind": "storage#object", "bucket": "bucket", "name": name},
            **{"size": str(len(content)), "generation": str(generation), "metageneration": "1"},
            **{"updated": updated, "timeCreated": updated},
        }

    def environment(self):
        """Points every client here, and leaves none a way to find real credentials."""
        return {
            "STORAGE_EMULATOR_HOST": self.url,
            "TENSORSTORE_GCS_HTTP_URL": self.url,
            "TENSORSTORE_GCS_BACKEND": "gcs",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
            "GOOGLE_APPLICATION_CREDENTIALS": "/no/such/file",
            "FSSPEC_GCS": json.dumps({"token": "anon"}),
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
            "NO_GCE_CHECK": "true",
        } | dict.fromkeys(
            ("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"),
            f"127.0.0.1:{self.server_port}",
        )

    def handle_error(self, request, client_address):
        """Tests kill clients in the middle of requests."""


@contextlib.contextmanager
def serving():
    with Bucket() as bucket:
        threading.Thread(target=bucket.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield bucket
        finally:
            bucket.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            return
        with self.server.lock:
            status, content, headers = self._answer(body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def log_message(self, *arguments):
        pass

    def _answer(self, body):
        url = urlsplit(self.path)
        query, route = dict(parse_qsl(url.query)), _ROUTE.fullmatch(url.path)
        if not route:
            return _error(404)
        name = unquote(route[2] or "")
        if "uploadType" in query:
            return self._upload(query, body)
        if self.command == "GET" and not name:
            return (200, self._listing(query) if route[1] else {"name": "bucket"}, {})
        if self.command not in ("GET", "DELETE"):
            self.server.unsupported.append(f"{self.command} {self.path}")
            return _error(400)
        if name not in self.server.objects:
            return _error(404)
        if refusal := self._precondition(name, query):
            return refusal
        if self.command == "DELETE":
            del self.server.objects[name]
            return 204, b"", {}
        return self._content(name) if query.get("alt") == "media" else self._described(name)

    def _described(self, name):
        return 200, self.server.describe(name), {"Content-Type": "application/json"}

    def _precondition(self, name, query):
        stored = self.server.objects.get(name)
        generation = str(stored.generation if stored else 0)
        if query.get("ifGenerationMatch", generation) != generation:
            return _error(412)
        return (304, b"", {}) if query.get("ifGenerationNotMatch") == generation else None

    def _content(self, name):
        content, generation, _ = self.server.objects[name]
        headers = {"x-goog-generation": generation, "x-goog-metageneration": 1}
        headers["x-goog-stored-content-length"] = size = len(content)
        if not (span := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))):
            return 200, content, headers
        start = int(span[1]) if span[1] else max(0, size - int(span[2]))
        stop = min(size, int(span[2]) + 1) if span[1] and span[2] else size
        if start >= size:
            return _error(416)
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        return 206, content[start:stop], headers

    def _listing(self, query):
        prefix, items, prefixes = query.get("prefix", ""), [], set()
        for name in sorted(self.server.objects):
            in_range = query.get("startOffset", "") <= name < query.get("endOffset", "\uffff")
            if name.startswith(prefix) and in_range:
                folder, slash, _ = name.removeprefix(prefix).partition("/")
                if slash and query.get("delimiter"):
                    prefixes.add(f"{prefix}{folder}/")
                else:
                    items.append(self.server.describe(name))
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(prefixes)}

    def _upload(self, query, body):
        uploads, name = self.server.uploads, query.get("name")
        if query["uploadType"] == "multipart":
            header = f"Content-Type: {self.headers['Content-Type']}\n\n".encode()
            metadata, content = email.message_from_bytes(header + body).get_payload()
            name, body = (
                json.loads(metadata.get_payload())["name"],
                content.get_payload(decode=True),
            )
        elif "upload_id" in query:
            if self.command == "DELETE":
                return 204, b"", {}
            name, received = uploads[query["upload_id"]]
            received += body
            if self.headers["Content-Range"].endswith("/*"):
                return 308, b"", {"Range": f"bytes=0-{len(received) - 1}"}
            body = bytes(received)
        elif query["uploadType"] == "resumable":
            uploads[key := str(len(uploads))] = (name or json.loads(body)["name"], bytearray())
            return 200, b"", {"Location": f"{self.server.url}{self.path}&upload_id={key}"}
        if refusal := self._precondition(name, query):
            return refusal
        self.server.put(name, body)
        return self._described(name)


def _error(status):
    return status, {"error": {"code": status, "message": "From the stand-in."}}, {}
