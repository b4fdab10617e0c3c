"""Real architectures at a tiny size, with the sizes that they must take and some that they may refuse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
import transformers as hf
from torch import Tensor, nn

Sizes = tuple[int, ...]
TEXT = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


@dataclass
class Subject:
    name: str
    model: nn.Module
    inputs_of: Callable[[Sizes], tuple[Tensor, ...]]
    # For each input, the axes that vary.
    axes: tuple[tuple[int, ...], ...]
    example: Sizes
    needed: list[Sizes]
    others: list[Sizes] = field(default_factory=list)
    # PyTorch then saves assertions in the place of some guards.
    defers: bool = False


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model.eval()

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.model(*inputs)[0]


class Decoder(FirstOutput):
    def forward(self, ids: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        cache = hf.DynamicCache()
        cache.update(keys, values, 0)
        return self.model(ids, past_key_values=cache, use_cache=True)[0]


def images(sizes: Sizes) -> tuple[Tensor]:
    return (torch.randn(sizes[0], 3, *sizes[1:]),)


def texts(sizes: Sizes) -> tuple[Tensor, Tensor]:
    return torch.randint(3, 30, sizes), torch.ones(sizes, dtype=torch.int64)


def continued(sizes: Sizes) -> tuple[Tensor, ...]:
    batch, length, past = sizes
    return torch.randint(3, 30, (batch, length)), torch.randn(batch, 1, past, 8), torch.randn(batch, 1, past, 8)


def subjects() -> Iterator[Subject]:
    picture = ((0, 2, 3),)
    swin = hf.SwinModel(hf.SwinConfig(image_size=64, embed_dim=8, depths=[2], num_heads=[2], window_size=4))
    yield Subject("swin", FirstOutput(swin), images, picture, (2, 64, 96), [(1, 64, 96), (2, 96, 64)], [(2, 66, 98)])
    resnet = hf.ResNetModel(hf.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8, 8], depths=[1, 1, 1]))
    any_picture = [(1, 64, 64), (3, 37, 90), (1, 16, 16), (1, 16, 50)]
    yield Subject("resnet", FirstOutput(resnet), images, picture, (2, 64, 96), any_picture)
    convnext = hf.ConvNextModel(hf.ConvNextConfig(num_stages=2, hidden_sizes=[4, 8], depths=[1, 1]))
    yield Subject("convnext", FirstOutput(convnext), images, picture, (2, 64, 96), [*any_picture, (1, 8, 8)])
    bert = hf.BertModel(hf.BertConfig(**TEXT, max_position_embeddings=16))
    yield Subject("bert", FirstOutput(bert), texts, ((0, 1),) * 2, (2, 7), [(1, 1), (1, 2), (3, 8), (1, 16)], [(1, 17)])
    qwen = hf.Qwen3Model(hf.Qwen3Config(**TEXT, num_key_value_heads=1, head_dim=8))
    steps = [(1, 1, 0), (1, 6, 0), (1, 1, 1), (1, 1, 9), (3, 2, 7), (1, 8, 8)]
    yield Subject("qwen3", Decoder(qwen), continued, ((0, 1), (0, 2), (0, 2)), (2, 3, 5), steps)
