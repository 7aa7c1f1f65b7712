"""Real S3 servers on loopback, with made-up credentials."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from urllib.error import HTTPError

import boto3

USER, PASSWORD = "made-up-user", "made-up-password"


def variables(port, user=USER, password=PASSWORD):
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": user,
        "AWS_SECRET_ACCESS_KEY": password,
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def admin(port):
    """A client of the server's own user, to set buckets up and to tamper with them."""
    session = boto3.Session(USER, PASSWORD, region_name="us-east-1")
    return session.client("s3", endpoint_url=f"http://127.0.0.1:{port}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def minio(program, folder):
    port = free_port()
    env = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD}
    env |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    command = [program, "server", "--quiet", "--address", f"127.0.0.1:{port}", folder]
    return _serving(command, env, port, "/minio/health/cluster")


def rclone(program, folder):
    port = free_port()
    command = [program, "serve", "s3", folder, "--addr", f"127.0.0.1:{port}"]
    return _serving([*command, "--auth-key", f"{USER},{PASSWORD}"], {}, port, "/")


@contextmanager
def _serving(command, env, port, health):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(command, env={"HOME": os.environ["HOME"], **env}, **quiet)
    try:
        give_up = time.monotonic() + 60
        while not _answers(f"http://127.0.0.1:{port}{health}"):
            assert server.poll() is None and time.monotonic() < give_up, "the server did not start"
            time.sleep(0.05)
        yield port
    finally:
        server.kill()
        server.wait()


def _answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    except HTTPError as error:
        return error.code < 500
    except OSError:
        return False
    return True
