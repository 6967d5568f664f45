"""Schema Registry: which schema a framed message names, and how to get it."""

from tskstream_worker.errors import Fatal

try:
    import cachetools  # noqa: F401
    import confluent_kafka.schema_registry  # noqa: F401
    import fastavro  # noqa: F401
except ImportError as missing:
    raise Fatal(
        f"registry.url needs the `registry` extra ({missing.name} is not installed): "
        "run `pip install '.[registry]'` in tskstream's folder"
    ) from None
