"""TorchScript's entry points, which PyTorch 2.16 keeps only in private modules."""

import io

import torch
from torch.jit._fuser import optimized_execution
from torch.jit._script import ScriptModule, script
from torch.jit._serialization import load, save
from torch.jit._trace import trace

__all__ = ["ScriptModule", "load", "optimized_execution", "saved", "script", "trace"]


def saved(module: torch.nn.Module) -> bytes:
    file = io.BytesIO()
    save(module, file)
    return file.getvalue()
