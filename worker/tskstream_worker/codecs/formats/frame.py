"""Schema Registry's frame: a zero byte, the schema's id in four bytes, and then the body."""

_LENGTH = 5


def is_framed(value: bytes) -> bool:
    return value[:1] == b"\0" and len(value) >= _LENGTH


def schema_id(value: bytes) -> int:
    return int.from_bytes(value[1:_LENGTH], signed=True)


def body(value: bytes) -> bytes:
    return value[_LENGTH:]
