"""Writes three models in the layout that transformers.js reads.

It prints what native onnxruntime makes of a text and of speech. Downloads go into the working directory.
It needs uv on PATH.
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
from scipy.io import wavfile
from tokenizers import Tokenizer
from transformers import WhisperFeatureExtractor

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


def transcript(folder: Path, recording: Path, seconds: list[float], gain: float) -> str:
    """It takes the likeliest token at each step, as transformers.js does."""
    rate, samples = wavfile.read(recording)
    speech = samples[round(seconds[0] * rate) : round(seconds[1] * rate)] / 32768 * gain
    features = WhisperFeatureExtractor.from_pretrained(folder)(speech, sampling_rate=rate, return_tensors="np")
    encoder = native_session(folder / "onnx/encoder_model_quantized.onnx")
    decoder = native_session(folder / "onnx/decoder_model_merged_quantized.onnx")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    settings = json.loads((folder / "generation_config.json").read_text())
    ids = [tokenizer.token_to_id(f"<|{name}|>") for name in ("startoftranscript", "en", "transcribe", "notimestamps")]
    feeds = {own.name: np.zeros((1, 6, 0, 64), np.float32) for own in decoder.get_inputs() if "past" in own.name}
    feeds["encoder_hidden_states"] = encoder.run(None, dict(features))[0]
    names = [own.name.replace("present", "past_key_values") for own in decoder.get_outputs()]
    new = ids.copy()
    while ids[-1] != settings["eos_token_id"]:
        is_first = new == ids
        step = {"input_ids": np.array([new]), "use_cache_branch": np.array([not is_first])}
        logits, *cache = decoder.run(None, feeds | step)
        kept = "past" if is_first else ".decoder."
        feeds |= {name: x for name, x in zip(names[1:], cache, strict=True) if kept in name}
        logits[0, -1, settings["suppress_tokens"] + settings["begin_suppress_tokens"] * is_first] = -np.inf
        new = [int(logits[0, -1].argmax())]
        ids += new
    return tokenizer.decode(ids)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sentence")
    parser.add_argument("recording", type=Path)
    parser.add_argument("seconds", type=float, nargs=2)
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
    # The model is quantised, so a change in the last bits of the sound can tip a near tie between two tokens.
    texts = [transcript(whisper, options.recording, options.seconds, 1 + nudge * 1e-6) for nudge in range(8)]
    print(json.dumps({"embedding": embedding(minilm, options.sentence), "transcripts": texts}))


if __name__ == "__main__":
    main()
