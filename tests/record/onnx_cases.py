"""Records conformance/onnx_cases.py, for `npm test` to replay."""

import zlib

from conformance.onnx_cases import built_cases
from conformance.operators import corpus, frames


def main() -> None:
    content = b""
    for name, model, inputs, outputs in built_cases():
        wanted = [{"array": array, "definite": True} for array in outputs]
        content += frames.encode({"name": name, "opset": 18, "model": model, "runs": [inputs], "wanted": [wanted]})
    (corpus.TESTS / "fixtures/onnx.zlib").write_bytes(zlib.compress(content, 9))


if __name__ == "__main__":
    main()
