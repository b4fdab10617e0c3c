"""The tools with which publishers make their files. Each writes into the working directory.

They are imported on use, since PyTorch takes seconds to start and most runs find every file in the cache.
"""

import subprocess
import sys
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import GraphOptimizationLevel

from conformance.published.feeds import Feeds, normal
from conformance.published.packages import from_wheel

# A model, and what it is fed.
Made = tuple[Path | str | onnx.ModelProto, Feeds]


def native_session(
    model: Path | bytes, level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_EXTENDED
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    # Without this, sums of 8-bit products saturate on AVX2.
    options.add_session_config_entry("session.x64quantprecision", "1")
    # Without this, it quantises the activations of a product whose weights come from a DequantizeLinear.
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    return onnxruntime.InferenceSession(model, options)


def timm_model(name: str, pretrained: bool = True) -> Made:
    """What torch.onnx.export makes of a model. Untrained batch norms are fitted first."""
    import timm
    import torch

    path = Path(f"{name}.onnx")
    image = normal(1, 3, 224, 224)
    if not path.exists():
        torch.manual_seed(0)
        model = timm.create_model(name, pretrained=pretrained)
        norms = [m for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d) and m.num_batches_tracked == 0]
        for norm in norms:
            norm.momentum = None
            # The outputs must lie mostly above the ReLU's knee, or the model is chaotic.
            norm.weight.data.fill_(0.5)
            norm.bias.data.fill_(0.7)
        if norms:
            model.train()(torch.randn(8, *image.shape[1:]))
        options = {"input_names": ["x"], "opset_version": 18, "external_data": False, "verbose": False}
        torch.onnx.export(model.eval(), (torch.from_numpy(image),), path, **options)
    return path, {"x": image}


def without_shapes(path: Path) -> onnx.ModelProto:
    """The quantisers trip on the shapes that torch.onnx.export records."""
    model = onnx.load(path)
    del model.graph.value_info[:]
    return model


def static_int8(path: Path, feeds: Feeds, form: str = "QDQ") -> Made:
    from onnxruntime import quantization

    batches = iter([feeds, {name: normal(*array.shape) for name, array in feeds.items()}])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Feeds | None:
            return next(batches, None)

    quantization.quantize_static(
        without_shapes(path),
        "static.onnx",
        Reader(),
        quant_format=quantization.QuantFormat[form],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    return "static.onnx", feeds


def dynamic_int8(path: Path, feeds: Feeds) -> Made:
    from onnxruntime import quantization

    quantization.quantize_dynamic(without_shapes(path), "dynamic.onnx", weight_type=quantization.QuantType.QUInt8)
    return "dynamic.onnx", feeds


def float16(path: Path, feeds: Feeds) -> Made:
    """This converter leaves the nodes unsorted."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(without_shapes(path), keep_io_types=True), feeds


def four_bit(path: Path, feeds: Feeds) -> Made:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=32, is_symmetric=True)
    quantizer.process()
    return quantizer.model.model, feeds


def optimised_bert(path: Path, feeds: Feeds, heads: int, width: int) -> Made:
    from onnxruntime.transformers.optimizer import optimize_model

    return optimize_model(path, "bert", heads, width, opt_level=1).model, feeds


def four_bit_language_model(name: str) -> Path:
    """What onnxruntime-genai's builder makes of a model on Hugging Face."""
    folder = Path(name.replace("/", "-"))
    if not (folder / "model.onnx").exists():
        builder = from_wheel("onnxruntime-genai==0.18.0", "onnxruntime_genai/models/builder.py")
        options = ["-p", "int4", "-e", "cpu", "-c", "hub", "--extra_options", "hf_token=false"]
        subprocess.run([sys.executable, builder, "-m", name, "-o", folder, *options], check=True, stdout=sys.stderr)
    return folder / "model.onnx"
