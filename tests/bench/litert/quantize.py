"""Quantises a .tflite file with ai-edge-quantizer. Its inputs and outputs keep their types."""

from pathlib import Path

import torch
from ai_edge_quantizer import Quantizer, recipe
from ai_edge_quantizer.algorithm_manager import AlgorithmName
from ai_edge_quantizer.qtyping import TFLOperationName

from bench.litert.convert import channels_last
from conformance.zoo import images

CALIBRATION_IMAGES = 4


def dynamic_int8(source: Path, path: Path) -> None:
    quantizer = Quantizer(str(source), recipe.dynamic_wi8_afp32())
    path.write_bytes(quantizer.quantize(enable_progress_report=False).quantized_model)


def static_int8(source: Path, path: Path) -> None:
    """The source is an image classifier."""
    quantizer = Quantizer(str(source), recipe.static_wi8_ai8())
    for boundary in (TFLOperationName.INPUT, TFLOperationName.OUTPUT):
        quantizer.update_quantization_recipe(".*", boundary, algorithm_key=AlgorithmName.NO_QUANTIZE)
    torch.manual_seed(1)
    samples = [{"args_0": channels_last(images(1)).numpy()} for _ in range(CALIBRATION_IMAGES)]
    ranges = quantizer.calibrate({"serving_default": samples}, num_threads=1)
    path.write_bytes(quantizer.quantize(ranges, enable_progress_report=False).quantized_model)
