"""Whether onnxruntime's 4-bit quantiser finds the linear layers of a file."""

import logging
from pathlib import Path

import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer


def layers_found(path: Path) -> int:
    logging.disable(logging.INFO)
    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=32)
    quantizer.process()
    return sum(node.op_type == "MatMulNBits" for node in quantizer.model.model.graph.node)
