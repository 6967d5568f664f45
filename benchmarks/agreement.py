"""A table sent through real Kafka and S3, with a restart in the middle, beside its backtest.

python -m benchmarks.agreement TABLE.csv [MODEL_KIND]
"""

import sys
import tempfile
from pathlib import Path

import orjson

from tests.deployment import Deployment
from tests.services.kafka import broker
from tests.services.s3 import LocalS3

table, kind = Path(sys.argv[1]), [*sys.argv, "anticipating"][2]
with tempfile.TemporaryDirectory() as name, LocalS3((folder := Path(name)) / "s3") as s3:
    settings = {
        "model.kind": kind,
        "predict_labelled": True,
        "checkpoint_url": s3.url,
        "max_poll": 500,
    }
    with (
        broker(folder) as kafka,
        Deployment(kafka, folder, settings, env=s3.client_env) as deployment,
    ):
        deployment.command("backtest", table, "--predictions", folder / "out").check_returncode()
        expected = list(map(orjson.loads, (folder / "out").read_bytes().splitlines()))
        deployment.command("feed", table).check_returncode()
        for share, end in ((0.25, "stop"), (0.5, "kill")):
            worker = deployment.start({"instance_id": "w"})
            worker.wait(
                lambda w=worker, s=share: w.metric("learnt_total") > s * len(expected) / 2, "labels"
            )
            print(f"{end} after {worker.metric('learnt_total'):,.0f} more events")
            getattr(worker, end)()
        deployment.start({"instance_id": "w"})
        found = deployment.read("predictions", len(expected))

pairs = list(zip(found, expected, strict=True))
same = sum(all(a[n] == b[n] for n in ("id", "prediction", "model_version")) for a, b in pairs)
gap = max(abs(p - b["probabilities"][c]) for a, b in pairs for c, p in a["probabilities"].items())
print(f"{same:,} of {len(pairs):,} predictions agree; probabilities differ by {gap:.1e} at most")
