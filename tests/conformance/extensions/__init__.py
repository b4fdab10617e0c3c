"""Compares operators from outside the standard set with onnxruntime, on seeded random shapes and options.

From tests/: python -m conformance.extensions [--native] [--seed N] [--samples N] [--opsets 11,18] [FILTER...]

Each file of `families` registers generators with `declare.generator`. A generator draws one sample: a model, usually of
one node, and its feeds. Each sample must give onnxruntime's values in our executor as it is. It is then converted at
each opset, where it must be standard ONNX and give those values in both runtimes, or be refused as `OPSET_TOO_LOW`.
A sample that onnxruntime itself refuses is counted apart, and a generator fails if that leaves it none.
"""
