"""Events' ids and keys. An id is held as its JSON, and 7 and "7" are one id."""

from itertools import repeat

import numpy as np
from xxhash import xxh3_128_digest

from tskstream.batches.texts import hash_each
from tskstream.numerics.arrays import Bools, Ints

NO_ID, _HEX = b"null", "hex:"


def bare(ids: list[bytes]) -> list[bytes]:
    return list(map(bytes.strip, ids, repeat(b'"')))


def has_id(ids: list[bytes]) -> Bools:
    return np.fromiter(map(NO_ID.__ne__, ids), bool, len(ids))


def digests(ids: list[bytes], keys: list[bytes] | None = None) -> Ints:
    """(ids × 2) With `keys`, each key has ids of its own.

    Among a billion waiting events, 128 bits give a label a chance of 3e-30 to find another's.
    """
    # JSON holds no zero byte, so no other id and key give the same text.
    texts = bare(ids) if keys is None else map(b"\0".join, zip(bare(ids), keys, strict=True))
    return np.frombuffer(bytearray().join(map(xxh3_128_digest, texts)), np.int64).reshape(-1, 2)


def retraction_ids(ids: list[bytes]) -> Ints:
    """0 where there is no id. Saved models hold these hashes without the ids, so they stay."""
    texts = bare(ids)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return hash_each(np.frombuffer(b"".join(texts), np.uint8), lengths) * has_id(ids)


def key_text(key: bytes) -> str:
    """Distinct for distinct keys: what is not UTF-8 is written in hex, and so is a look-alike."""
    text = key.decode(errors="replace")
    return _HEX + key.hex() if "\ufffd" in text or text.startswith(_HEX) else text


def key_bytes(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix(_HEX)) if text.startswith(_HEX) else text.encode()
