"""Exports seeded models that branch on sizes, and runs them at other sizes.

Each run, of the .pt2 file and of its ONNX file, must give eager PyTorch's result or INVALID_INPUT.
"""
