"""A refused message, as it came, with the reason and its source in headers."""

import numpy as np

from tskstream.batches.faults import Faults
from tskstream_worker.codecs.records import Outbox, Output, Records

LONGEST_KEY = 16_384
LONGEST_VALUE = 900_000  # with the key and headers, still under a broker's default limit


def send_dead_letters(records: Records, faults: Faults, out: Outbox) -> None:
    if not faults:
        return
    rows = sorted(faults)
    refused = records.take(np.array(rows))
    headers = []
    places = zip(refused.partitions.tolist(), refused.offsets.tolist(), strict=True)
    for row, (partition, offset) in zip(rows, places, strict=True):
        reason, detail = faults[row]
        source = {"source_topic": records.topic, "source_partition": str(partition)}
        headers.append({"reason": reason, "detail": detail, **source, "source_offset": str(offset)})
        if len(records.values[row]) > LONGEST_VALUE or len(records.keys[row] or b"") > LONGEST_KEY:
            headers[-1]["truncated"] = "true"
        out.counts["dead_letters", reason] += 1
    keys = [key and key[:LONGEST_KEY] for key in refused.keys]
    values = [value[:LONGEST_VALUE] for value in refused.values]
    out.outputs.append(Output("dead_letters", refused.partitions, keys, values, headers))
    out.warnings["dead letters"] = {"in_this_poll": len(rows), **headers[0]}
