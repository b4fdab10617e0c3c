"""Writes labels, a tokenizer, and PyTorch's results for a photograph and a sentence."""

import argparse
import json
import shutil
from pathlib import Path

import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from transformers import AutoTokenizer

from conformance.zoo import MODELS, load
from record.cases import case_json, named_outputs


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("photograph", type=Path)
    parser.add_argument("sentence")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)

    weights = torchvision.models.ResNet18_Weights.IMAGENET1K_V1
    labels = weights.meta["categories"]
    (folder / "labels.txt").write_text("\n".join(labels) + "\n")
    pixels = weights.transforms()(Image.open(options.photograph).convert("RGB"))[None]
    for name in ["resnet50", "resnet18"]:
        logits = load(MODELS[name]).model.eval()(pixels)
        (folder / f"{name}.json").write_text(case_json({"x": pixels}, named_outputs(logits)))
    (folder / "subject.json").write_text(json.dumps(labels[logits.argmax()]))

    name = MODELS["minilm"]["id"]
    shutil.copyfile(hf_hub_download(name, "tokenizer.json"), folder / "tokenizer.json")
    tokens = AutoTokenizer.from_pretrained(name)(options.sentence, return_tensors="pt", return_token_type_ids=False)
    embedded = load(MODELS["minilm"]).model.eval()(**tokens)
    (folder / "minilm.json").write_text(case_json(dict(tokens), named_outputs(embedded)))


if __name__ == "__main__":
    main()
