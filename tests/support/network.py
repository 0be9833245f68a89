"""A company's network on loopback: a private certificate authority, and a proxy."""

import base64
import contextlib
import os
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from urllib.parse import urlsplit

_SETTINGS = (
    "PIP_",
    "UV_",
    "CONDA",
    "MAMBA",
    "XDG_",
    "PYENV_",
    "VIRTUAL_ENV",
    "WORKON",
    "REPRO_",
    "SSL_",
    "NETRC",
)


def machine_s_settings():
    """The variables that would let this machine's indexes, proxy or certificates into a test."""
    return [
        name
        for name in os.environ
        if name.startswith(_SETTINGS) or name.upper().endswith(("_PROXY", "_CA_BUNDLE"))
    ]


class Authority:
    """`file` is its certificate, and `tls` serves 127.0.0.1 under it."""

    def __init__(self, folder):
        new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
        for arguments in (
            "-keyout ca.key -out ca.pem -subj /CN=authority -addext keyUsage=keyCertSign",
            "-keyout host.key -out host.pem -subj /CN=host -CA ca.pem -CAkey ca.key "
            "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ):
            subprocess.run(f"{new} {arguments}".split(), cwd=folder, check=True, capture_output=True)
        self.file = folder / "ca.pem"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "host.pem", folder / "host.key")

    def copy_to(self, folder, *, hashed):
        folder.mkdir()
        (folder / "company.pem").write_bytes(self.file.read_bytes())
        if hashed:
            subprocess.run(["openssl", "rehash", folder], check=True)
        return str(folder)


class Proxy(socketserver.ThreadingTCPServer):
    """Speaks HTTP and SOCKS 5, and leads only to the servers that it hides."""

    daemon_threads = True

    def __init__(self, login=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.host, self.login = f"127.0.0.1:{self.server_address[1]}", login
        self.routes, self.clients = {}, 0
        self._closed_ports = contextlib.ExitStack()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self._closed_ports.close()

    def handle_error(self, *_):
        """Clients hang up when they like."""

    def hide(self, url):
        """The same server's URL on a port that refuses everyone but this proxy."""
        closed = self._closed_ports.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        real, shown = urlsplit(url).port, closed.getsockname()[1]
        self.routes[shown] = real
        return url.replace(f":{real}", f":{shown}")


class _Relay(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        self.server.clients += 1
        first = self.rfile.read(1)
        port, reply, forwarded = self._socks() if first == b"\5" else self._http(first)
        with socket.create_connection(("127.0.0.1", self.server.routes[port])) as server:
            self.wfile.write(reply)
            server.sendall(forwarded)
            other = {server: self.connection, self.connection: server}
            while True:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    other[end].sendall(data)

    def _socks(self):
        self.rfile.read(self.rfile.read(1)[0])
        self.wfile.write(b"\5\0")
        by_name = self.rfile.read(4)[3] == 3
        self.rfile.read(self.rfile.read(1)[0] if by_name else 4)
        return int.from_bytes(self.rfile.read(2), "big"), b"\5\0\0\1" + bytes(6), b""

    def _http(self, head):
        while not head.endswith(b"\r\n\r\n"):
            head += self.rfile.readline() or b"\r\n\r\n"
        if self.server.login and base64.b64encode(self.server.login.encode()) not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            raise PermissionError
        method, target, _ = head.decode().split(" ", 2)
        if method == "CONNECT":
            return int(target.rpartition(":")[2]), b"HTTP/1.1 200 OK\r\n\r\n", b""
        return urlsplit(target).port, b"", head
