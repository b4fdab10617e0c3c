"""The table of real models that conformance and the benchmark use."""

from collections.abc import Callable
from dataclasses import dataclass

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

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


MODELS: dict[str, Callable[[], Subject]] = {
    "resnet18": lambda: vision(timm.create_model("resnet18.a1_in1k", pretrained=True)),
    "minilm": lambda: text(transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")),
    "mobilenet_v3_large": lambda: vision(fitted(torchvision.models.mobilenet_v3_large())),
    "resnet50": lambda: vision(timm.create_model("resnet50.a1_in1k", pretrained=True)),
    "distilgpt2": lambda: text(LastLogits(transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"))),
    "vit_base": lambda: vision(
        transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224"), "pixel_values"
    ),
}
