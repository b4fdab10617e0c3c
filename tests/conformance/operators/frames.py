"""The form of the workers' messages, and of the recorded cases.

A frame is a count of parts, then each part after its length. Those numbers are little-endian u32. The last part is
JSON, in which `{dtype, shape, blob}` stands for an array whose bytes are the part numbered `blob`.
"""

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


def encode(message: dict) -> bytes:
    parts = []

    def attach(value: ndarray | bytes) -> dict:
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value
        parts.append(array.tobytes())
        return {"dtype": array.dtype.name, "shape": array.shape, "blob": len(parts) - 1}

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
        return np.frombuffer(parts[fields["blob"]], dtype_named(fields["dtype"])).reshape(fields["shape"])

    parts = [read(number()) for _ in range(number())]
    return json.loads(parts[-1], object_hook=revive)
