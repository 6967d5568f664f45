import argparse
import tempfile
from pathlib import Path

from tests.faults.harness import BROKER, Harness
from tests.faults.traffic import MODES
from tests.services.kafka import KillableKafka
from tests.services.s3 import LocalS3

parser = argparse.ArgumentParser(
    description="Check exactly-once on real Kafka and S3 under faults."
)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--mode", choices=MODES, default="shared")
parser.add_argument("--sabotage", choices=["changelog", "transaction"], default="")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="tskstream-faults-"))
print(f"Logs are in {folder}", flush=True)
with KillableKafka(folder / "kafka", BROKER) as kafka, LocalS3(folder / "s3") as s3:
    harness = Harness(kafka, s3, folder, options.mode, options.seed, options.sabotage)
    print("Every promise held:", harness.run(harness.schedule(options.faults)))
