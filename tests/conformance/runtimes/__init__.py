"""Runs our ONNX files beside `torch.onnx.export`'s in OpenCV, OpenVINO and tract."""
