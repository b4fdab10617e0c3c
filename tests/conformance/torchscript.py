"""TorchScript's entry points, which PyTorch 2.16 keeps only in private modules."""

import io
import zipfile

import torch
from torch.jit._fuser import optimized_execution
from torch.jit._script import ScriptModule, script
from torch.jit._serialization import load, save
from torch.jit._trace import trace

__all__ = ["ScriptModule", "load", "optimized_execution", "returning", "saved", "script", "trace"]


def saved(module: torch.nn.Module) -> bytes:
    file = io.BytesIO()
    save(module, file)
    return file.getvalue()


class Placeholder(torch.nn.Module):
    def forward(self, *args: torch.Tensor) -> torch.Tensor:
        return args[0]


def returning(expression: str, args: tuple, version: int) -> bytes:
    """A traced file with its code and version replaced, since PyTorch reads older code than it can write."""
    parameters = "".join(f",\n    {name}: Tensor" for name in "xyz"[: len(args)])
    method = f"{parameters}) -> Any:\n    return ({expression})\n"
    result = io.BytesIO()
    original = zipfile.ZipFile(io.BytesIO(saved(trace(Placeholder(), args, check_trace=False))))
    with original, zipfile.ZipFile(result, "w") as target:
        for name in original.namelist():
            data = original.read(name)
            if name.endswith(".py"):
                data = data.partition(b",\n")[0] + method.encode()
            elif name.endswith("/version"):
                data = f"{version}\n".encode()
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), data)
    return result.getvalue()
