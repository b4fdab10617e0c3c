"""TorchScript records no strides, and they decide what is a view. These cases give the strides of new tensors."""

import torch

from conformance.operators.declare import script_case


def strides(name: str, expressions: list[str], *args: torch.Tensor) -> None:
    """`T` is x transposed, and `L` is x with its channels last."""
    tensors = {"T": "torch.transpose(x, 1, 3)", "L": "torch.contiguous(x, memory_format=2)"}
    spelt = [expression.format(**tensors) for expression in expressions]
    script_case(name, ", ".join(f"torch.tensor(torch.stride({expression}))" for expression in spelt), args)


image = torch.randn(2, 3, 4, 5)
strides(
    "elementwise",
    [
        "torch.mul({T}, 2)",
        "torch.relu({T})",
        "torch.gelu({T})",
        "torch.erf(torch.slice({T}, 2, 0, 4, 2))",
        "torch.add({T}, torch.contiguous({T}))",
        "torch.add(torch.contiguous({T}), {T})",
        "torch.add(torch.ones([3]), {T})",
        "torch.add(torch.ones([5, 1, 3]), {T})",
        "torch.mul({L}, torch.ones([3, 1, 1]))",
        "torch.mul(torch.ones([2, 3, 1, 1]), {L})",
        "torch.where(torch.gt({T}, 0), {T}, 1.)",
        "torch.clamp({T}, 0, 1)",
        "torch.neg(torch.expand(torch.t(torch.ones([3, 2])), [4, 2, 3]))",
    ],
    image,
)
strides(
    "copies",
    [
        "torch.clone({T})",
        "torch.clone({T}, memory_format=0)",
        "torch.clone(torch.select({T}, 2, 1))",
        "torch.to({T}, 7)",
        "torch.contiguous({T})",
        "{L}",
        "torch.zeros_like({T})",
        "torch.flip({T}, [1])",
        "torch.argsort({T}, 1)",
        "torch.zeros_like(x, memory_format=2)",
    ],
    image,
)
strides(
    "images",
    [
        "torch.conv2d({L}, y)",
        "torch.conv2d({T}, torch.ones([2, 5, 1, 1]))",
        "torch.max_pool2d({L}, [2, 2])",
        "torch.avg_pool2d({L}, [2, 2])",
        "torch.adaptive_avg_pool2d({L}, [2, 2])",
        "torch.upsample_nearest2d({L}, [8, 8])",
        "torch.upsample_bilinear2d({L}, [8, 8], False)",
        "torch.batch_norm({L}, None, None, torch.zeros([3]), torch.ones([3]), False, 0.1, 1e-05, False)",
        "torch.group_norm({L}, 3)",
        "torch.cat([{L}, {L}], 1)",
        "torch.cat([{L}, x], 1)",
    ],
    image,
    torch.randn(6, 3, 2, 2),
)
strides(
    "contiguous",
    [
        "torch.softmax({T}, 1)",
        "torch.layer_norm({T}, [3])",
        "torch.cumsum({T}, 1)",
        "torch.log_sigmoid({T})",
        "torch.masked_fill({T}, torch.gt({T}, 0), 0)",
        "torch.matmul({T}, torch.ones([3, 3]))",
        "torch.sum({T}, [1])",
        "torch.repeat({T}, [1, 1, 1, 2])",
    ],
    image,
)
script_case("as_strided", "torch.as_strided(torch.add(torch.t(x), 1), [6], [1])", torch.randn(2, 3))
