"""Small networks as onnxruntime's optimiser and its quantisers leave them."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from numpy import ndarray
from onnx import TensorProto, numpy_helper
from onnxruntime import quantization

from conformance.extensions.declare import Draw, Sample, generator

# The quantisers give advice at every call.
logging.disable(logging.WARNING)


def parsed(graph: str, opset: int, **weights: ndarray) -> onnx.ModelProto:
    domains = ', "com.microsoft": 1' if "com.microsoft" in graph else ""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}{domains}]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def integer_weights(model: onnx.ModelProto) -> Counter:
    """How many weights there are of each integer type and size, apart from single zero points and zeros."""
    types = (TensorProto.INT8, TensorProto.UINT8, TensorProto.INT32)
    arrays = (numpy_helper.to_array(weight) for weight in model.graph.initializer if weight.data_type in types)
    return Counter((array.dtype.name, array.size) for array in arrays if len(np.unique(array)) > 1)


def quantized(source: onnx.ModelProto, x: ndarray, quantize: Callable[[Path, Path], None]) -> Sample:
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "floats.onnx"), Path(folder, "integers.onnx")
        onnx.save(source, before)
        quantize(before, after)
        model = onnx.load(after)
    wanted = integer_weights(model)
    assert wanted, "the quantiser left all weights as floats"

    def audit(converted: onnx.ModelProto, opset: int) -> str | None:
        lost = wanted - integer_weights(converted)
        return f"these weights are integers no longer: {list(lost)}" if lost and opset >= 10 else None

    return Sample(model, [x], audit=audit)


@generator
def optimized_encoder_block(draw: Draw) -> Sample:
    graph = """block (float[batch, length, 8] x, int32[batch, length] mask) => (float[batch, length, 8] y) {
        attended = com.microsoft.Attention <num_heads = 2> (x, projection, projection_bias, mask)
        normed = com.microsoft.SkipLayerNormalization <epsilon = 1e-5> (attended, x, gamma, beta)
        activated = com.microsoft.BiasGelu (normed, beta)
        y = com.microsoft.FastGelu (activated)
    }"""
    weights = {"projection": draw.normal(8, 24, scale=0.3), "projection_bias": draw.normal(24)}
    model = parsed(graph, 17, gamma=draw.normal(8), beta=draw.normal(8), **weights)
    batch, length = draw.size(1, 3), draw.size(1, 6)
    mask = np.arange(length) < draw.integers(1, length, batch, 1)
    return Sample(model, [draw.normal(batch, length, 8), mask.astype(np.int32)])


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, x: ndarray) -> None:
        self.feeds = [{"x": x}]

    def get_next(self) -> dict[str, ndarray] | None:
        return self.feeds.pop() if self.feeds else None


def static_int8(draw: Draw, form: quantization.QuantFormat) -> Sample:
    graph = """classifier (float[batch, 4, 5, 5] x) => (float[batch, 3] y) {
        convolved = Conv <pads = [1, 1, 1, 1]> (x, filters, filter_bias)
        rectified = Relu (convolved)
        joined = Add (rectified, x)
        pooled = GlobalAveragePool (joined)
        features = Flatten (pooled)
        y = Gemm <transB = 1> (features, classes, class_bias)
    }"""
    shapes = {"filters": [4, 4, 3, 3], "filter_bias": [4], "classes": [3, 4], "class_bias": [3]}
    source = parsed(graph, 13, **{name: draw.normal(*shape) for name, shape in shapes.items()})
    x = draw.normal(draw.size(1, 3), 4, 5, 5)
    quantize = partial(
        quantization.quantize_static,
        calibration_data_reader=Calibration(x),
        quant_format=form,
        activation_type=draw.choice(quantization.QuantType.QUInt8, quantization.QuantType.QInt8),
        per_channel=draw.flag(0.7),
        reduce_range=True,
    )
    return quantized(source, x, quantize)


@generator
def static_int8_operators(draw: Draw) -> Sample:
    return static_int8(draw, quantization.QuantFormat.QOperator)


@generator
def static_int8_qdq(draw: Draw) -> Sample:
    return static_int8(draw, quantization.QuantFormat.QDQ)


@generator
def dynamic_int8_lstm(draw: Draw) -> Sample:
    graph = "layer (float[steps, 1, 3] x) => (float[steps, 1, 1, 4] y) { y = LSTM <hidden_size = 4> (x, w, r) }"
    source = parsed(graph, 17, w=draw.normal(1, 16, 3), r=draw.normal(1, 16, 4))
    quantize = partial(quantization.quantize_dynamic, reduce_range=True, per_channel=draw.flag())
    return quantized(source, draw.normal(draw.size(1, 5), 1, 3), quantize)
