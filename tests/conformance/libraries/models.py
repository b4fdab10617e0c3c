"""Writes three models in the layout that transformers.js reads, and prints what native onnxruntime makes of a text.

Downloads go into the working directory. It needs uv on PATH.
"""

import argparse
import contextlib
import json
import logging
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from conformance.published.cases import minilm_q4
from conformance.published.tools import four_bit_language_model, native_session

TEXT_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json"]
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(name: str, files: list[str], folder: Path) -> None:
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    for file in files:
        if not (folder / file).exists():
            shutil.copyfile(hf_hub_download(name, file), folder / file)


def save_once(make: Callable[[], onnx.ModelProto], path: Path) -> None:
    if not path.exists():
        onnx.save(make(), path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)


def embedding(folder: Path, sentence: str) -> list[float]:
    """The mean over the tokens, with a length of 1."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    ids = np.array([tokenizer.encode(sentence).ids], np.int64)
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = native_session(folder / "onnx/model_q4.onnx").run(None, feeds)[0][0].mean(0)
    return (mean / np.linalg.norm(mean)).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sentence")
    options = parser.parse_args()
    logging.disable(logging.CRITICAL)
    minilm, whisper, smollm2 = (options.folder / name for name in ["minilm", "whisper", "smollm2"])
    with contextlib.redirect_stdout(sys.stderr):
        download("Xenova/all-MiniLM-L6-v2", TEXT_FILES, minilm)
        save_once(lambda: minilm_q4()[0], minilm / "onnx/model_q4.onnx")
        graphs = ["onnx/encoder_model_quantized.onnx", "onnx/decoder_model_merged_quantized.onnx"]
        settings = ["generation_config.json", "preprocessor_config.json"]
        download("Xenova/whisper-tiny", TEXT_FILES + settings + graphs, whisper)
        download(SMOLLM2, [*TEXT_FILES, "generation_config.json"], smollm2)
        save_once(lambda: onnx.load(four_bit_language_model(SMOLLM2)), smollm2 / "onnx/model_q4.onnx")
    print(json.dumps(embedding(minilm, options.sentence)))


if __name__ == "__main__":
    main()
