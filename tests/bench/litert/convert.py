"""Converts a model of models.json with litert-torch, in the form that suits LiteRT best."""

from pathlib import Path

import litert_torch
import torch
from torch import Tensor, nn

from conformance.zoo import MODELS, load


class Encoder(nn.Module):
    """A text encoder that takes its inputs by position, and gives only the named outputs."""

    def __init__(self, model: nn.Module, outputs: list[str]) -> None:
        super().__init__()
        self.model, self.outputs = model, outputs

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        result = self.model(input_ids=input_ids, attention_mask=attention_mask)
        return tuple(result[name] for name in self.outputs)


def channels_last(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1).contiguous()


def convert(name: str, path: Path, has_pooler: bool = True) -> None:
    subject = load(MODELS[name])
    inputs = subject.cases["example"].values()
    if MODELS[name]["loader"] == "text-encoder":
        # PyTorch's fused attention decomposes into a softmax with guards for hidden rows, which would cost time.
        subject.model.set_attn_implementation("eager")
        model = Encoder(subject.model, ["last_hidden_state", *(["pooler_output"] if has_pooler else [])])
        # LiteRT.js has no tensors of 64-bit integers.
        arguments = tuple(tensor.to(torch.int32) for tensor in inputs)
    else:
        # LiteRT convolves channels-last, so this spares it a transposition of the image.
        model = litert_torch.to_channel_last_io(subject.model, args=[0])
        arguments = tuple(map(channels_last, inputs))
    litert_torch.convert(model.eval(), arguments).export(str(path))
