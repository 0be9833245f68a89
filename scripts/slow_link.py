"""A proxy on loopback that stands for a slow link, for the benchmarks."""

import select
import socket
import threading
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer


class SlowLink(ThreadingTCPServer):
    """All its HTTPS tunnels share one rate."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, megabits: float) -> None:
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.url, self.received = f"http://127.0.0.1:{self.server_address[1]}", 0
        self._seconds_per_byte, self._free_at, self._lock = 8 / (megabits * 1e6), 0.0, threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def carry(self, size: int) -> None:
        with self._lock:
            self.received += size
            # The slack makes up for sleeps that last too long.
            self._free_at = max(self._free_at, time.monotonic() - 0.02) + size * self._seconds_per_byte
            wait = self._free_at - time.monotonic()
        time.sleep(max(0, wait))


class _Tunnel(StreamRequestHandler):
    server: SlowLink

    def handle(self) -> None:
        host, _, port = self.rfile.readline().split()[1].decode().rpartition(":")
        while self.rfile.readline().strip():
            pass
        with suppress(OSError), socket.create_connection((host, int(port))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                for end in select.select([far, self.connection], [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    if end is far:
                        self.server.carry(len(data))
                    (self.connection if end is far else far).sendall(data)
