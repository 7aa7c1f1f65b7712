"""A witness on loopback, written from C2SP tlog-witness and tlog-cosignature and RFC 9162.

It shares no code with Tenbri.
"""

import struct
import threading
from base64 import b64decode, b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ed25519


class Service:
    """Answers each POST with `answer(path, body)`, which gives a status, a body and headers."""

    def __init__(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.respond(self.rfile.read(int(self.headers["Content-Length"])))

            def do_CONNECT(self):  # as when it stands in for a proxy
                self.respond(b"")

            def respond(self, body):
                status, answer, *headers = service.answer(self.path, body)
                self.send_response(status)
                for header in [("Content-Length", len(answer)), *headers]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def is_consistent(first, first_hash, second, second_hash, path):
    """RFC 9162, 2.1.4.2."""
    if first == 0 or first == second:
        return not path and (first == 0 or first_hash == second_hash)
    if not path:
        return False
    if first & first - 1 == 0:
        path = [first_hash, *path]
    fn, sn = first - 1, second - 1
    while fn & 1:
        fn, sn = fn >> 1, sn >> 1
    fr = sr = path[0]
    for node in path[1:]:
        if sn == 0:
            return False
        if fn & 1 or fn == sn:
            fr, sr = sha256(b"\1" + node + fr).digest(), sha256(b"\1" + node + sr).digest()
            while fn and not fn & 1:
                fn, sn = fn >> 1, sn >> 1
        else:
            sr = sha256(b"\1" + sr + node).digest()
        fn, sn = fn >> 1, sn >> 1
    return (fr, sr, sn) == (first_hash, second_hash, 0)


class SpecWitness(Service):
    def __init__(self, name, ml_dsa=False):
        super().__init__()
        self.name, self.time = name, 1_800_000_000
        if ml_dsa:
            from cryptography.hazmat.primitives.asymmetric import mldsa
        self._secret = (mldsa.MLDSA44PrivateKey if ml_dsa else ed25519.Ed25519PrivateKey).generate()
        self._public = (b"\6" if ml_dsa else b"\4") + self._secret.public_key().public_bytes_raw()
        self._id = sha256(name.encode() + b"\n" + self._public).digest()[:4]
        self.key = f"{name}+{self._id.hex()}+{b64encode(self._public).decode()}"
        self.asked = f"{self.key}@{self.url}"
        self.keys, self.trees, self.statuses = {}, {}, []
        self.attending = threading.Event()
        """Clear it, and requests hang."""
        self.attending.set()
        self.is_down = False
        self.changed = threading.Condition()

    def register(self, vkey):
        origin, key_id, data = vkey.split("+", 2)
        assert sha256(origin.encode() + b"\n" + b64decode(data)).hexdigest()[:8] == key_id
        assert b64decode(data)[0] == 1
        self.keys[origin] = bytes.fromhex(key_id), b64decode(data)[1:]
        self.trees.setdefault(origin, (0, b""))

    def answer(self, path, body):
        self.attending.wait()
        with self.changed:
            answer = (503, b"") if self.is_down else self._add_checkpoint(path, body)
            self.statuses.append(answer[0])
            self.changed.notify_all()
            return answer

    def _add_checkpoint(self, path, body):
        head, text, signatures = body.split(b"\n\n")
        old_line, *proof = head.split(b"\n")
        origin, size, root = text.decode().split("\n")
        old, size, root = int(old_line.removeprefix(b"old ")), int(size), b64decode(root)
        if path != "/add-checkpoint" or origin not in self.keys:
            return 404, b""
        if not self._is_signed(origin, text + b"\n", signatures):
            return 403, b""
        if old > size or len(proof) > 63:
            return 400, b""
        held, held_root = self.trees[origin]
        if old != held or (old == size and root != held_root):
            return 409, b"%d\n" % held, ("Content-Type", "text/x.tlog.size")
        if not is_consistent(old, held_root, size, root, [*map(b64decode, proof)]):
            return 422, b""
        self.trees[origin] = size, root
        self.time += 60
        stamp = struct.pack(">Q", self.time)
        if self._public[0] == 4:
            message = b"cosignature/v1\ntime %d\n%b\n" % (self.time, text)
        else:
            name, log = (bytes([len(each)]) + each.encode() for each in (self.name, origin))
            message = b"subtree/v1\n\0" + name + stamp + log + struct.pack(">QQ", 0, size) + root
        line = b64encode(self._id + stamp + self._secret.sign(message)).decode()
        return 200, f"— another.example AAAAAAAA\n— {self.name} {line}\n".encode()

    def _is_signed(self, origin, text, signatures):
        key_id, public = self.keys[origin]
        for line in signatures.decode().splitlines():
            _, name, data = line.split(" ")
            if name == origin and b64decode(data)[:4] == key_id:
                try:
                    key = ed25519.Ed25519PublicKey.from_public_bytes(public)
                    key.verify(b64decode(data)[4:], text)
                    return True
                except InvalidSignature:
                    return False
        return False
