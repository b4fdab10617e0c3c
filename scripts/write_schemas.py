"""Write src/lower/schemas.txt: the arguments and defaults of PyTorch's operators, one overload per line.

A line is `name.overload`, then `|argument:type` for each argument. `*` marks one that goes by keyword only, `!` one
that is written to, and `=` gives its default as JSON. Lines are sorted, so that they can be searched by bisection.
"""

import json
import re
from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed
import torch.onnx.ops
import torchao.quantization  # noqa: F401  Importing these registers their operators.
import torchvision  # noqa: F401

NAMESPACES = ("aten::", "prims::", "torchvision::", "quantized_decomposed::", "onnx_symbolic::")
# The few that convert of other namespaces, and of the sparse operators.
CHOSEN = re.compile(
    r"torchao::(quantize|dequantize|choose_qparams)_affine|onnx::(Attention|RotaryEmbedding)"
    r"|aten::(_sparse_(mm|addmm|sum|coo_tensor_with_dims_and_tensors)|sparse_(coo|csr|compressed)_tensor"
    r"|_?to_sparse(_csr)?)"
)
# Operators for other devices and layouts, for optimisers, and for named tensors. No model that we convert calls them.
IRRELEVANT = re.compile(
    r"_foreach|_fused_(adam|sgd|adagrad)|sparse(?!_grad)|mkldnn|miopen|_mps|mps_|nested|fbgemm|_test_|_amp_"
    r"|(?<!product_)cudnn_(?!batch_norm|convolution)|_cslt|_nnpack|jagged"
    # Inductor's own, which importing torchao registers.
    r"|prims::(inductor_|_low_memory_|_unsafe_index_put_|blackwell_|fma$|prepare_softmax_)"
)


def describe(argument: torch.Argument) -> str:
    kind = str(argument.real_type).replace("Optional", "?").replace("List", "")
    keyword = "*" if argument.kwarg_only else ""
    written = "!" if argument.alias_info is not None and argument.alias_info.is_write else ""
    default = argument.default_value
    text = json.dumps(default, separators=(",", ":"), default=str).replace("|", "\\u007c")
    return f"{keyword}{written}{argument.name}:{kind}" + (f"={text}" if argument.has_default_value() else "")


def is_relevant(schema: torch.FunctionSchema) -> bool:
    types = " ".join(str(argument.real_type) for argument in [*schema.arguments, *schema.returns])
    named_tensors = any(
        argument.name in ("dim", "names") and "str" in str(argument.type) for argument in schema.arguments
    )
    checks_scalars = schema.name.startswith(
        ("aten::sym_", "aten::_assert", "aten::_print", "aten::floordiv", "prims::")
    )
    return bool(CHOSEN.fullmatch(schema.name)) or (
        schema.name.startswith(NAMESPACES)
        and not IRRELEVANT.search(schema.name)
        and not named_tensors
        and ("Tensor" in types or checks_scalars)
    )


def main() -> None:
    lines = {
        "|".join([f"{schema.name}.{schema.overload_name}", *map(describe, schema.arguments)])
        for schema in torch._C._jit_get_all_schemas()
        if is_relevant(schema)
    }
    target = Path(__file__).resolve().parents[1] / "src" / "lower" / "schemas.txt"
    target.write_text("".join(f"{line}\n" for line in sorted(lines)))


if __name__ == "__main__":
    main()
