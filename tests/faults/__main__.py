import argparse
import tempfile
from pathlib import Path

from tests.faults.harness import Harness
from tests.faults.traffic import MODES
from tests.services.kafka import KafkaCluster
from tests.services.s3 import LocalS3

parser = argparse.ArgumentParser(
    description="Check exactly-once on real Kafka and S3 under faults."
)
parser.add_argument("--faults", type=int, default=500, help="shared out among the modes")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--mode", choices=MODES, help="only this one")
parser.add_argument("--sabotage", choices=["changelog", "transaction"], default="")
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="tskstream-faults-"))
print(f"Logs are in {folder}", flush=True)
with KafkaCluster(folder / "kafka") as kafka, LocalS3(folder / "s3") as s3:
    modes = [options.mode] if options.mode else list(MODES)
    for index, mode in enumerate(modes):
        count = len(range(index, options.faults, len(modes)))
        harness = Harness(kafka, s3, folder, mode, options.seed + index, options.sabotage)
        print(
            f"Every promise held in mode {mode}:", harness.run(harness.schedule(count)), flush=True
        )
