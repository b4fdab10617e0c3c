"""Records tests/fixtures/numpy: files as NumPy writes them. From tests/: python -m record.numpy_files"""

import io
import json
from pathlib import Path

import numpy as np

from record.cases import describe

FOLDER = Path(__file__).resolve().parent.parent / "fixtures/numpy"
TYPES = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 float32 float64 complex64 complex128"


class Pipe(io.BytesIO):
    """A zip file that is written without seeking has each checksum after its data."""

    def seek(self, *_: int) -> int:
        raise OSError


def arrays() -> dict[str, np.ndarray]:
    block = np.arange(24).reshape(2, 3, 4)
    result = {}
    for name in TYPES.split():
        values = {"b": block % 3, "u": block * 7, "i": block * 5 - 60, "f": block / 7 - 1, "c": block / 4 - 1j * block}
        array = values[np.dtype(name).kind].astype(name)
        result[name] = array
        result[f"{name} swapped"] = np.asfortranarray(array.astype(array.dtype.newbyteorder(">")))
    return result | {
        "scalar": np.float32(2.5),
        "empty": np.zeros((2, 0, 3), np.int32),
        "température 温度": np.array([1.5, np.nan, -np.inf], np.float16),
        "__proto__": np.array([7], np.uint8),
    }


def recorded(name: str, array: np.ndarray) -> dict[str, object]:
    plain = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
    return describe(plain.astype(plain.dtype.name), name)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    named = arrays()
    np.savez(FOLDER / "stored.npz", **named)
    np.savez_compressed(FOLDER / "compressed.npz", **named)
    (FOLDER / "arrays.json").write_text(json.dumps([recorded(*item) for item in named.items()]) + "\n")
    pipe = Pipe()
    np.savez_compressed(pipe, named["int16"], named["scalar"])
    (FOLDER / "piped.npz").write_bytes(pipe.getvalue())
    for version in (1, 2, 3):
        with (FOLDER / f"version-{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, named["float64"], version=(version, 0))
    np.save(FOLDER / "objects.npy", np.array([{}, None]))
    np.save(FOLDER / "structured.npy", np.zeros(2, [("shape", "<f4"), ("b", "<i2")]))
    np.savez(FOLDER / "strings.npz", x=named["scalar"], words=np.array(["a", "bc"]))


if __name__ == "__main__":
    main()
