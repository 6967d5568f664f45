"""Where a key goes under Kafka's Java client, and under librdkafka's `murmur2_random`."""

_M, _WORD = 0x5BD1E995, 0xFFFFFFFF


def partition_of(key: bytes, partitions: int) -> int:
    whole = len(key) - len(key) % 4
    h = 0x9747B28C ^ len(key)
    for at in range(0, whole, 4):
        k = int.from_bytes(key[at : at + 4], "little") * _M & _WORD
        h = (h * _M ^ (k ^ k >> 24) * _M) & _WORD
    if whole < len(key):
        h = (h ^ int.from_bytes(key[whole:], "little")) * _M & _WORD
    h = (h ^ h >> 13) * _M & _WORD
    return ((h ^ h >> 15) & 0x7FFFFFFF) % partitions
