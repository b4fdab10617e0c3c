"""Loads the real models of models.json, which conformance and the benchmark use."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
import torchvision
from torch import Tensor, nn
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForImageClassification

Inputs = dict[str, Tensor]


@dataclass(frozen=True)
class Subject:
    """A model and its inputs. The first case is the export's example, and the size that the benchmark times."""

    model: nn.Module
    cases: dict[str, Inputs]
    dynamic_shapes: dict[str, dict[int, torch.export.Dim]] | None = None


class LastLogits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Tensor]:
        result = self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False)
        return {"logits": result.logits[:, -1]}


def images(batch: int) -> Tensor:
    """Smooth patches under noise, so that pooled features differ from one image to the next."""
    patches = nn.functional.interpolate(torch.randn(batch, 3, 7, 7), size=224, mode="bilinear")
    return patches + 0.5 * torch.randn(batch, 3, 224, 224)


def tokens(batch: int, length: int) -> Inputs:
    ids = torch.randint(1000, 20000, (batch, length))
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def vision(model: nn.Module, input_name: str = "x") -> Subject:
    return Subject(model, {"example": {input_name: images(1)}})


def text(model: nn.Module) -> Subject:
    padded = tokens(3, 19)
    padded["attention_mask"][1, 12:] = 0
    padded["attention_mask"][2, :5] = 0  # Under a causal mask, left padding hides whole rows.
    axes = {0: torch.export.Dim("batch", max=64), 1: torch.export.Dim("length", max=511)}
    return Subject(model, {"example": tokens(2, 64), "padded": padded}, dict.fromkeys(padded, axes))


def fitted(model: nn.Module) -> nn.Module:
    """Fits the batch norms of an untrained model, whose activations would otherwise shrink to zero."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
            nn.init.uniform_(module.weight, 0.75, 1.25)
            nn.init.normal_(module.bias, std=0.1)
        elif isinstance(module, nn.Linear):
            nn.init.kaiming_normal_(module.weight)
    with torch.no_grad():
        model.train()(images(16))
    return model


LOADERS: dict[str, Callable[[str], Subject]] = {
    "timm": lambda name: vision(timm.create_model(name, pretrained=True)),
    "torchvision": lambda name: vision(fitted(torchvision.models.get_model(name))),
    "image-classifier": lambda name: vision(AutoModelForImageClassification.from_pretrained(name), "pixel_values"),
    "text-encoder": lambda name: text(AutoModel.from_pretrained(name)),
    "language-model": lambda name: text(LastLogits(AutoModelForCausalLM.from_pretrained(name))),
}

MODELS: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("models.json").read_text())


def load(name: str) -> Subject:
    torch.manual_seed(0)
    return LOADERS[MODELS[name]["loader"]](MODELS[name]["id"])
