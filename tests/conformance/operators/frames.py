"""The form of the workers' messages, and of the recorded cases.

A frame is a count of parts, then each part after its length. Those numbers are little-endian u32. The last part is
JSON, in which `{dtype, shape, blob}` stands for an array whose bytes are the part numbered `blob`. Strings are
UTF-8, each after its length.
"""

import io
import json
import struct
from collections.abc import Callable

import numpy as np
from numpy import ndarray


def dtype_named(name: str) -> np.dtype:
    if name != "bfloat16":
        return np.dtype(name)
    # Only now, since importing it takes a second.
    from ml_dtypes import bfloat16

    return np.dtype(bfloat16)


def packed_strings(array: ndarray) -> bytes:
    texts = [text.encode() for text in array.flat]
    return b"".join(struct.pack("<I", len(text)) + text for text in texts)


def unpacked_strings(data: bytes) -> ndarray:
    source, texts = io.BytesIO(data), []
    while length := source.read(4):
        texts.append(source.read(*struct.unpack("<I", length)).decode())
    return np.array(texts, object)


def encode(message: dict) -> bytes:
    parts = []

    def attach(value: ndarray | bytes) -> dict:
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        has_strings = array.dtype == object
        parts.append(packed_strings(array) if has_strings else array.tobytes())
        return {"dtype": "string" if has_strings else array.dtype.name, "shape": array.shape, "blob": len(parts) - 1}

    text = json.dumps(message, default=attach, separators=(",", ":"))
    parts.append(text.encode())
    return struct.pack("<I", len(parts)) + b"".join(struct.pack("<I", len(part)) + part for part in parts)


def decode(read: Callable[[int], bytes]) -> dict:
    def number() -> int:
        if len(data := read(4)) < 4:
            raise EOFError
        return struct.unpack("<I", data)[0]

    def revive(fields: dict) -> dict | ndarray:
        if "blob" not in fields:
            return fields
        if fields["dtype"] == "string":
            return unpacked_strings(parts[fields["blob"]]).reshape(fields["shape"])
        return np.frombuffer(parts[fields["blob"]], dtype_named(fields["dtype"])).reshape(fields["shape"])

    parts = [read(number()) for _ in range(number())]
    return json.loads(parts[-1], object_hook=revive)
