"""A real S3 server: SeaweedFS."""

import json
from datetime import timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.services.programs import Server, free_port, program

BUCKET, KEY, SECRET = "models", "test-key", "test-s3-secret"


class LocalS3(Server):
    url = f"s3://{BUCKET}"

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        command = [
            program("weed", "seaweedfs"), "server", "-s3", f"-dir={folder}",
            "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256", "-volume.max=200", "-volume.minFreeSpace=0",
            "-master.raftHashicorp", "-s3.port.iceberg=0", f"-s3.config={folder / 's3.json'}",
            *(f"-{flag}={port}" for flag, port in ports.items()),
        ]  # fmt: skip
        super().__init__(command, folder, ports["s3.port"])
        # With keys given, clients never look for a cloud's metadata service.
        self.client_env = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
        }
        self.store = S3Store(
            BUCKET,
            endpoint=self.client_env["AWS_ENDPOINT"],
            access_key_id=KEY,
            secret_access_key=SECRET,
            region="us-east-1",
            client_options={"allow_http": True, "timeout": timedelta(seconds=10)},
            retry_config={"max_retries": 0},
        )

    def answers(self):
        try:
            # An admin's first upload makes the bucket, and the second waits for its volumes.
            for path in ("is-up", "is/up"):
                self.store.put(path, b"yes")
            return True
        except (BaseError, OSError):
            return False
