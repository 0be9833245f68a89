"""A package index on loopback, with tiny made-up wheels, that can misbehave on request.

with FakeIndex() as index:
    index.add_torch("2.0.0", "def answer(): return 41")
    index.add_torch("2.1.0", "def answer(): return 42")
    subprocess.run([...], env={**os.environ, **index.variables(tmp_path / "cache")})
"""

import base64
import hashlib
import html
import io
import json
import os
import re
import threading
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote


def make_wheel(name, version, files, requires=(), tag="py3-none-any"):
    """The file name and bytes of a wheel."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        **files,
        f"{stem}.dist-info/METADATA": metadata + "".join(f"Requires-Dist: {text}\n" for text in requires),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in [*files, record])
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path, contents in files.items():
            archive.writestr(path, contents)
    return f"{stem}-{tag}.whl", data.getvalue()


def torch_files(version, code=""):
    """A `torch` that knows its version and has no GPU. `code` ends its `__init__.py`."""
    return {
        "torch/__init__.py": f"from . import cuda, version\nfrom .version import __version__\n{code}\n",
        "torch/version.py": f"__version__ = '{version}'\ngit_version = '{'0' * 40}'\ncuda = None\n",
        "torch/cuda.py": "def is_available():\n    return False\n",
    }


@dataclass
class Published:
    project: str
    data: bytes
    uploaded: str
    yanked: bool = False


class FakeIndex:
    """With `bare=True` it is like a plain web server: HTML only, with no dates, sizes or hashes."""

    def __init__(self, *, bare=False, ranges=True, login=None, companions=True, tls=None):
        self.bare, self.ranges, self.login = bare, ranges, login
        self.files = {}
        self.requests = []
        """The path and Range header of each."""
        self.sent_bytes = 0
        self.fault = lambda request: None
        """Called first with each request's handler. It answers in the server's place by returning True."""
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.index = self
        self._server.handle_error = lambda *_: None  # Clients hang up on purpose.
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{login + '@' if login else ''}{self.host}/simple/"
        for name in ("numpy", "setuptools", "packaging") if companions else ():
            self.add(name, "1.0")  # Empty: every environment asks for them, and nothing can be imported.

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if not self.closing.is_set():
            self.closing.set()
            self._server.shutdown()
            self._server.server_close()

    def add(self, name, version, files=None, *, requires=(), tag="py3-none-any", uploaded="2015-01-01"):
        filename, data = make_wheel(name, version, files or {}, requires, tag)
        self.files[filename] = Published(name, data, uploaded)
        return self.files[filename]

    def add_torch(self, version, code="", *, files=None, uploaded="2030-01-01", **details):
        return self.add(
            "torch", version, torch_files(version, code) | (files or {}), uploaded=uploaded, **details
        )

    def variables(self, cache):
        """Make this the user's only index, and `cache` the cache. Nothing then leaves this machine."""
        return {
            "REPRO_CACHE_DIR": str(cache),
            "UV_DEFAULT_INDEX": self.url,
            "UV_NO_CONFIG": "1",
            "PIP_CONFIG_FILE": os.devnull,
            **dict.fromkeys(("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"), ""),
            **dict.fromkeys(("PIP_NO_INDEX", "UV_FIND_LINKS"), ""),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
        }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        index = self.server.index
        if index.closing.is_set():
            self.close_connection = True
            return
        index.requests.append((self.path, self.headers["Range"]))
        if index.login and self.headers["Authorization"] != f"Basic {_base64(unquote(index.login))}":
            self.send(401)
        elif not index.fault(self):
            self.send(*self.answer())

    do_HEAD = do_GET

    def answer(self):
        """The status, body and headers that a sound server would send."""
        index, (*_, folder, name) = self.server.index, f"/{unquote(self.path)}".rstrip("/").split("/")
        if folder == "simple":
            return self._page(name)
        if name not in index.files:
            return 404, b"", {}
        data = index.files[name].data
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if not (asked and index.ranges):
            return 200, data, {}
        start, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        return 206, data[start : last + 1], {"Content-Range": f"bytes {start}-{last}/{len(data)}"}

    def send(self, status, body=b"", headers=None, *, only=None):
        """`only` bytes of the body are sent, if given, and then the connection closes."""
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection = only is not None
        if self.command == "GET":
            self.server.index.sent_bytes += len(body[:only])
            self.wfile.write(body[:only])

    def _page(self, project):
        index = self.server.index
        files = {name: file for name, file in index.files.items() if file.project == project}
        if not files:
            return 404, b"", {}
        if index.bare:
            links = [
                f'<a href="../../files/{quote(name)}"{" data-yanked" * file.yanked}>{html.escape(name)}</a>'
                for name, file in files.items()
            ]
            return 200, "<br>".join(links).encode(), {"Content-Type": "text/html"}
        entries = [
            {
                "filename": name,
                "url": f"/files/{quote(name)}",
                "hashes": {"sha256": hashlib.sha256(file.data).hexdigest()},
                "size": len(file.data),
                "upload-time": f"{file.uploaded}T00:00:00Z",
                "yanked": file.yanked,
            }
            for name, file in files.items()
        ]
        page = {"meta": {"api-version": "1.1"}, "name": project, "versions": [], "files": entries}
        return 200, json.dumps(page).encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"}


def _base64(text):
    return base64.b64encode(text.encode()).decode()
