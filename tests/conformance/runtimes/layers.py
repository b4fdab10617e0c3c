"""The everyday layers and functions, each alone."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from conformance.runtimes.declare import Function, Subject

IMAGE = (2, 8, 12, 12)
SEQUENCE = (2, 6, 16)
MATRIX = (6, 16)
VOLUME = (1, 4, 6, 6, 6)
LAYERS: dict[str, Callable[[], Subject]] = {}


def layer(name: str, model: Callable, *inputs: tuple[int, ...] | Tensor, sees_nan: bool = False) -> None:
    """An input is a tensor, or the shape of a random one."""
    module = model if isinstance(model, nn.Module) else Function(model)
    with torch.no_grad():
        # A norm starts as the identity, which would hide a scale that is lost.
        for tensor in [*module.parameters(), *module.buffers()]:
            if tensor.dim() == 1 and tensor.is_floating_point():
                tensor.uniform_(0.5, 1.5)
    example = tuple(given if isinstance(given, Tensor) else torch.randn(given) for given in inputs)
    LAYERS[name] = lambda: Subject(module, [example], sees_nan=sees_nan)


def at_any_size(name: str, model: Callable, example: tuple[int, ...], other: tuple[int, ...]) -> None:
    """The axes on which the two shapes differ are dynamic."""
    module = Function(lambda part, x: part(x), model) if isinstance(model, nn.Module) else Function(model)
    axes = {axis: Dim.DYNAMIC for axis, size in enumerate(example) if size != other[axis]}
    LAYERS[name] = lambda: Subject(module, [(torch.randn(example),), (torch.randn(other),)], ((axes,),))


def first_result(module: nn.Module) -> nn.Module:
    return Function(lambda module, x: module(x)[0], module)


torch.manual_seed(0)

layer("linear", nn.Linear(16, 8), MATRIX)
layer("linear_rank3", nn.Linear(16, 8), SEQUENCE)
layer("linear_rank4", nn.Linear(12, 5), IMAGE)
layer("linear_no_bias", nn.Linear(16, 8, bias=False), MATRIX)
layer("matmul", lambda a, b: a @ b.transpose(1, 2), SEQUENCE, SEQUENCE)
layer("einsum", lambda a, b: torch.einsum("bic,bjc->bij", a, b), SEQUENCE, SEQUENCE)
layer("embedding", nn.Embedding(20, 8), torch.randint(20, (2, 6)))

layer("conv1d", nn.Conv1d(6, 4, 3, padding=1), SEQUENCE)
layer("conv2d", nn.Conv2d(8, 4, 3, 2, 1), IMAGE)
layer("conv2d_same", nn.Conv2d(8, 4, 4, padding="same"), IMAGE)
layer("conv2d_depthwise", nn.Conv2d(8, 8, 3, dilation=2, groups=8, bias=False), IMAGE)
layer("conv2d_reflect", nn.Conv2d(8, 4, 3, padding=1, padding_mode="reflect"), IMAGE)
layer("conv3d", nn.Conv3d(4, 4, 3, padding=1), VOLUME)
layer("conv_transpose1d", nn.ConvTranspose1d(6, 4, 4, 2, 1), SEQUENCE)
layer("conv_transpose2d", nn.ConvTranspose2d(8, 4, 3, 2, 1, 1), IMAGE)

layer("max_pool1d", nn.MaxPool1d(2), SEQUENCE)
layer("max_pool2d", nn.MaxPool2d(3, 2, 1), IMAGE)
layer("max_pool2d_ceil", nn.MaxPool2d(3, 2, ceil_mode=True), IMAGE)
layer("avg_pool1d", nn.AvgPool1d(3, 1, 1), SEQUENCE)
layer("avg_pool2d", nn.AvgPool2d(2), IMAGE)
layer("avg_pool2d_padded", nn.AvgPool2d(3, 2, 1), IMAGE)
layer("avg_pool2d_uncounted", nn.AvgPool2d(3, 1, 1, count_include_pad=False), IMAGE)
layer("avg_pool2d_ceil", nn.AvgPool2d(3, 2, ceil_mode=True), IMAGE)
layer("avg_pool2d_ceil_padded", nn.AvgPool2d(3, 2, 1, ceil_mode=True), IMAGE)
layer("avg_pool3d", nn.AvgPool3d(3, 1, 1), VOLUME)
layer("adaptive_avg_pool", nn.AdaptiveAvgPool2d(1), IMAGE)
layer("adaptive_avg_pool_3", nn.AdaptiveAvgPool2d(3), IMAGE)
layer("adaptive_max_pool", nn.AdaptiveMaxPool2d(1), IMAGE)

layer("batch_norm1d", nn.BatchNorm1d(16), MATRIX)
layer("batch_norm2d", nn.BatchNorm2d(8), IMAGE)
layer("layer_norm", nn.LayerNorm(16), SEQUENCE)
layer("layer_norm_plain", nn.LayerNorm(16, elementwise_affine=False), SEQUENCE)
layer("group_norm", nn.GroupNorm(2, 8), IMAGE)
layer("instance_norm", nn.InstanceNorm2d(8, affine=True), IMAGE)
layer("rms_norm", nn.RMSNorm(16), SEQUENCE)
layer("normalize", functional.normalize, MATRIX)
layer("cosine_similarity", functional.cosine_similarity, MATRIX, MATRIX)

for activation in "ReLU ReLU6 LeakyReLU ELU SELU CELU GELU SiLU Mish Sigmoid Tanh Softplus Softsign".split():  # noqa: SIM905
    layer(activation.lower(), getattr(nn, activation)(), 4 * torch.randn(IMAGE))
for activation in ["Hardswish", "Hardsigmoid", "Hardtanh", "LogSigmoid", "GLU"]:
    layer(activation.lower(), getattr(nn, activation)(), 4 * torch.randn(IMAGE))
layer("gelu_tanh", nn.GELU("tanh"), IMAGE)
layer("prelu", nn.PReLU(8), IMAGE)
layer("softmax", nn.Softmax(-1), SEQUENCE)
layer("softmax_channels", nn.Softmax(1), IMAGE)
layer("log_softmax", nn.LogSoftmax(-1), SEQUENCE)

layer("nearest", nn.Upsample(scale_factor=2), IMAGE)
layer("nearest_size", nn.Upsample((17, 20)), IMAGE)
layer("bilinear", nn.Upsample(scale_factor=2, mode="bilinear"), IMAGE)
layer("bilinear_size", nn.Upsample((7, 20), mode="bilinear"), IMAGE)
layer("bilinear_corners", nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True), IMAGE)
layer("bicubic", nn.Upsample(scale_factor=2, mode="bicubic"), IMAGE)
layer("grid_sample", partial(functional.grid_sample, align_corners=False), IMAGE, (2, 5, 5, 2))
layer("pixel_shuffle", nn.PixelShuffle(2), IMAGE)
layer("pixel_unshuffle", nn.PixelUnshuffle(2), IMAGE)
layer("zero_pad", nn.ZeroPad2d((1, 2, 0, 1)), IMAGE)
layer("replicate_pad", nn.ReplicationPad2d(2), IMAGE)
layer("unfold", nn.Unfold(3, stride=2), IMAGE)

layer("lstm", first_result(nn.LSTM(16, 8, batch_first=True)), SEQUENCE)
layer("lstm_bidirectional", first_result(nn.LSTM(16, 8, bidirectional=True)), SEQUENCE)
layer("gru", first_result(nn.GRU(16, 8, batch_first=True)), SEQUENCE)
HEADS = [(2, 2, 6, 8)] * 3
layer("attention", functional.scaled_dot_product_attention, *HEADS)
layer("attention_causal", partial(functional.scaled_dot_product_attention, is_causal=True), *HEADS)
layer("attention_masked", functional.scaled_dot_product_attention, *HEADS, (2, 1, 6, 6))
layer("multi_head", Function(lambda heads, x: heads(x, x, x)[0], nn.MultiheadAttention(16, 2)), SEQUENCE)
layer("encoder_layer", nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), SEQUENCE)

layer("flatten", nn.Flatten(), IMAGE)
layer("cat", lambda a, b: torch.cat([a, b]), IMAGE, IMAGE)
layer("stack", lambda a, b: torch.stack([a, b], 1), SEQUENCE, SEQUENCE)
layer("chunk", lambda x: torch.mul(*x.chunk(2, 1)), IMAGE)
layer("split", lambda x: x.split([1, 1]), IMAGE)
layer("unbind", lambda x: torch.mul(*x.unbind(0)), IMAGE)
layer("slice", lambda x: x[:, 1:, ::2, :-1], IMAGE)
layer("select", lambda x: x[:, -1], SEQUENCE)
layer("flip", lambda x: x.flip(-1), IMAGE)
layer("roll", lambda x: x.roll(2, 2), IMAGE)
layer("repeat", lambda x: x.repeat(1, 2, 1), SEQUENCE)
layer("expand", lambda x: x[:, :1].expand(-1, 3, -1), SEQUENCE)
layer("gather", lambda x, index: x.gather(0, index), MATRIX, torch.randint(6, (3, 16)))
layer("where", lambda a, b: torch.where(a > 0, a, b), SEQUENCE, SEQUENCE)
layer("masked_fill", lambda x: x.masked_fill(x < 0, -1.0), SEQUENCE)
layer("tril", torch.tril, MATRIX)
layer("arithmetic", lambda a, b: (1 - a) * b / (b.abs() + 2) + a**2, SEQUENCE, SEQUENCE)
layer("rsqrt", lambda x: (x.exp() + 1).rsqrt(), SEQUENCE)

layer("sum", lambda x: x.sum(1), SEQUENCE)
layer("mean", lambda x: x.mean((2, 3)), IMAGE)
layer("std", lambda x: x.std(-1), SEQUENCE)
layer("norm", lambda x: x.norm(dim=-1), SEQUENCE)
layer("logsumexp", lambda x: x.logsumexp(-1), SEQUENCE)
layer("cumsum", lambda x: x.cumsum(1), SEQUENCE)
layer("clamp", lambda x: x.clamp(-0.5, 0.5), SEQUENCE)
layer("clamp_min", lambda x: x.clamp(min=0.1), SEQUENCE)
layer("maximum", torch.maximum, SEQUENCE, SEQUENCE)

layer("amax", lambda x: x.amax(-1), SEQUENCE, sees_nan=True)
layer("amin", lambda x: x.amin(-1, keepdim=True), SEQUENCE, sees_nan=True)
layer("max", lambda x: tuple(x.max(-1)), SEQUENCE, sees_nan=True)
layer("argmax", lambda x: x.argmax(-1), SEQUENCE, sees_nan=True)
layer("argmin", lambda x: x.argmin(1), MATRIX, sees_nan=True)
layer("topk", lambda x: tuple(x.topk(5)), MATRIX, sees_nan=True)
layer("topk_smallest", lambda x: tuple(x.topk(3, largest=False)), SEQUENCE, sees_nan=True)
layer("sort", lambda x: tuple(x.sort()), MATRIX, sees_nan=True)
layer("argsort", lambda x: x.argsort(descending=True), MATRIX, sees_nan=True)

layer("global_pool1d", nn.AdaptiveAvgPool1d(1), SEQUENCE)
layer("global_pool3d", nn.AdaptiveAvgPool3d(1), VOLUME)
layer("adaptive_avg_pool_uneven", nn.AdaptiveAvgPool2d(5), IMAGE)
layer("group_norm1d", nn.Sequential(nn.Conv1d(6, 4, 3), nn.GroupNorm(4, 4)), SEQUENCE)
layer("instance_norm_plain", nn.InstanceNorm2d(8), IMAGE)
layer("linear1d", nn.Upsample(scale_factor=2, mode="linear"), SEQUENCE)
layer("trilinear", nn.Upsample(scale_factor=2, mode="trilinear"), VOLUME)
layer("gated_gelu", lambda a, b: functional.gelu(a) * b, SEQUENCE, SEQUENCE)
layer("index", lambda x: x[:, [0, 3, 4]], SEQUENCE)
layer("focus", lambda x: torch.cat([x[..., ::2, ::2], x[..., 1::2, 1::2]], 1), IMAGE)
layer("count", lambda ids: (ids != 1).int().cumsum(1), torch.randint(3, (2, 6)))
layer("max_of_all", torch.max, MATRIX)
layer("max_of_rows", lambda x: tuple(x.max(1)), MATRIX, sees_nan=True)
layer("argmax_of_all", torch.argmax, MATRIX)
layer("norm_of_all", torch.norm, MATRIX)
layer("mean_of_all", torch.mean, IMAGE)
layer("nearest1d", nn.Upsample(scale_factor=2), SEQUENCE)
layer("rnn", first_result(nn.RNN(16, 8)), SEQUENCE)

LONGER, LARGER = (3, 9, 16), (3, 8, 16, 10)
at_any_size("any_size_linear", nn.Linear(16, 8), SEQUENCE, LONGER)
at_any_size("any_size_classifier", nn.Sequential(nn.Flatten(), nn.Linear(96, 4)), SEQUENCE, (3, 6, 16))
at_any_size("any_size_nearest", nn.Upsample(scale_factor=2), IMAGE, LARGER)
at_any_size("any_size_bilinear", nn.Upsample(scale_factor=2, mode="bilinear"), IMAGE, LARGER)
at_any_size("any_size_group_norm", nn.GroupNorm(2, 8), IMAGE, LARGER)
at_any_size("any_size_lstm", first_result(nn.LSTM(16, 8, batch_first=True)), SEQUENCE, (3, 6, 16))
at_any_size("any_size_encoder", nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), SEQUENCE, LONGER)
at_any_size("any_size_topk", lambda x: tuple(x.topk(3)), SEQUENCE, LONGER)
at_any_size(
    "any_size_causal",
    lambda x: functional.scaled_dot_product_attention(x, x, x, is_causal=True),
    (2, 2, 6, 8),
    (3, 2, 9, 8),
)
