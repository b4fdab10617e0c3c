"""One runtime in a process of its own, since they crash. It answers `path` and `runs` with `runs` of outputs."""

import os
import sys
from collections.abc import Callable

import numpy as np
from numpy import ndarray

from conformance.operators import frames
from conformance.runtimes.packages import RUNTIMES, folder_of

Feeds = dict[str, ndarray]
Model = Callable[[Feeds], list[ndarray]]


def in_onnxruntime(path: str, _example: Feeds, outputs: list[str]) -> Model:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda feeds: session.run(outputs, feeds)


def in_opencv(path: str, _example: Feeds, outputs: list[str]) -> Model:
    import cv2

    cv2.setNumThreads(1)
    net = cv2.dnn.readNetFromONNX(path)

    def run(feeds: Feeds) -> list[ndarray]:
        for name, array in feeds.items():
            # OpenCV 4 computes everything in floats. Unless told, both take a last axis for channels.
            own = array.astype(np.float32) if cv2.__version__.startswith("4") else array
            net.setInput(cv2.Mat(own, wrap_channels=False), name)
        return [np.array(output) for output in net.forward(outputs)]

    return run


def in_openvino(path: str, _example: Feeds, _outputs: list[str]) -> Model:
    import openvino

    # On some processors the default is bfloat16.
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = openvino.Core().compile_model(path, "CPU", options)
    return lambda feeds: list(model(feeds).to_tuple())


def in_tract(path: str, example: Feeds, _outputs: list[str]) -> Model:
    import tract

    model = tract.onnx().load(path).into_model().into_runnable()
    return lambda feeds: [output.to_numpy().copy() for output in model.run([feeds[name] for name in example])]


LOADERS = {"onnxruntime": in_onnxruntime, "OpenCV": in_opencv, "OpenVINO": in_openvino, "tract": in_tract}


def answer(runtime: str, request: dict) -> dict:
    runs = [{name: array.copy() for name, array in feeds.items()} for feeds in request["runs"]]
    try:
        model = LOADERS[runtime.split()[0]](request["path"], runs[0], request["outputs"])
        return {"runs": [model(feeds) for feeds in runs]}
    except Exception as error:
        return {"code": "REFUSED", "message": " ".join(str(error).split())[:600]}


def main(runtime: str) -> None:
    if requirement := RUNTIMES[runtime]:
        sys.path.insert(0, folder_of(requirement))
    # The runtimes log to both streams, and their errors reach us as exceptions anyway.
    answers = os.fdopen(os.dup(1), "wb")
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while sys.stdin.buffer.peek(1):
        answers.write(frames.encode(answer(runtime, frames.decode(sys.stdin.buffer.read))))
        answers.flush()


if __name__ == "__main__":
    main(sys.argv[1])
