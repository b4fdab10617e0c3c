"""Writes the files that come with one real model, and what Transformers or onnxruntime makes of a real input."""

import argparse
import json
import shutil
import wave
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from huggingface_hub import hf_hub_download
from PIL import Image

from conformance.published.tools import native_session
from conformance.zoo import MODELS

PROMPT = "The three largest cities of France are"
NEW_TOKENS = 24
PAIR = ["A cat naps in the café.", "The kitten is asleep in a coffee shop."]
PHONEMES = "həlˈoʊ wˈɜːld."
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# The seconds of the recording in which one person speaks.
TURN = 10.5, 14.7
DETR_SIDE = 320


def copy_files(options: argparse.Namespace, *names: str) -> str:
    """Gives the model's name on the hub."""
    source = MODELS[options.name]["id"]
    for name in names:
        shutil.copyfile(hf_hub_download(source, name), options.folder / name)
    return source


def decoder(options: argparse.Namespace) -> dict:
    source = copy_files(options, "tokenizer.json", "config.json", "generation_config.json")
    tokenizer = hf.AutoTokenizer.from_pretrained(source)
    model = hf.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    prompt = tokenizer(PROMPT, return_tensors="pt")
    written = model.generate(**prompt, max_new_tokens=NEW_TOKENS, do_sample=False)[0, prompt.input_ids.shape[1] :]
    text = tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return {"prompt": PROMPT, "count": NEW_TOKENS, "text": text}


def minilm(options: argparse.Namespace) -> dict:
    source = copy_files(options, "tokenizer.json")
    tokenizer, model = hf.AutoTokenizer.from_pretrained(source), hf.AutoModel.from_pretrained(source)
    first, second = (model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in PAIR)
    return {"pair": PAIR, "cosine": torch.cosine_similarity(first, second).item()}


def wav2vec2(options: argparse.Namespace) -> dict:
    source = copy_files(options, "vocab.json", "config.json", "preprocessor_config.json")
    with wave.open(str(options.recording)) as whole, wave.open(str(options.folder / "speech.wav"), "wb") as part:
        rate = whole.getframerate()
        start, end = (round(seconds * rate) for seconds in TURN)
        whole.setpos(start)
        frames = whole.readframes(end - start)
        part.setparams(whole.getparams())
        part.writeframes(frames)
    samples = np.frombuffer(frames, "<i2") / 32768
    inputs = hf.AutoFeatureExtractor.from_pretrained(source)(samples, sampling_rate=rate, return_tensors="pt")
    best = hf.AutoModelForCTC.from_pretrained(source)(**inputs).logits[0].argmax(-1)
    return {"transcript": hf.Wav2Vec2CTCTokenizer(str(options.folder / "vocab.json")).decode(best)}


def piper(options: argparse.Namespace) -> dict:
    """Without noise, so that two runs give the same sound."""
    model, settings = (Path(hf_hub_download("rhasspy/piper-voices", VOICE + suffix)) for suffix in ("", ".json"))
    shutil.copyfile(settings, options.folder / settings.name)
    voice = json.loads(settings.read_text())
    ids = [voice["phoneme_id_map"][phoneme][0] for phoneme in "_".join(f"^{PHONEMES}$")]
    feeds = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.float32([0, 1, 0])}
    (sound,) = native_session(model).run(None, feeds)
    rate = voice["audio"]["sample_rate"]
    return {"model": str(model), "phonemes": PHONEMES, "rate": rate, "samples": sound.flatten().tolist()}


def detr(options: argparse.Namespace) -> dict:
    source = copy_files(options, "config.json", "preprocessor_config.json")
    image = Image.open(options.photograph).convert("RGB")
    processor = hf.DetrImageProcessorPil.from_pretrained(source, size={"height": DETR_SIDE, "width": DETR_SIDE})
    model = hf.AutoModelForObjectDetection.from_pretrained(source)
    outputs = model(processor(image, return_tensors="pt").pixel_values)
    threshold = 0.1
    (found,) = processor.post_process_object_detection(outputs, threshold, [image.size[::-1]])
    corners = found["boxes"].clamp(torch.zeros(4), torch.tensor(image.size * 2))
    boxes = [
        {"label": model.config.id2label[int(found["labels"][at])], "score": float(found["scores"][at])}
        | {"corners": corners[at].tolist()}
        for at in found["scores"].argsort(descending=True)
    ]
    return {"threshold": threshold, "boxes": boxes}


TASKS = {
    "smollm2": decoder,
    "distilgpt2": decoder,
    "minilm": minilm,
    "wav2vec2": wav2vec2,
    "piper": piper,
    "detr": detr,
}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=TASKS)
    for name in ("folder", "photograph", "recording"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "expected.json").write_text(json.dumps(TASKS[options.name](options)))


if __name__ == "__main__":
    main()
