"""Exports BERT-base for one sentence, and writes PyTorch's results for it."""

import sys
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

from record.cases import case_json, named_outputs

NAME = "google-bert/bert-base-uncased"


@torch.no_grad()
def main(folder: str, sentence: str) -> None:
    model = AutoModel.from_pretrained(NAME).eval()
    tokens = dict(AutoTokenizer.from_pretrained(NAME)(sentence, return_tensors="pt"))
    torch.export.save(torch.export.export(model, (), tokens), Path(folder, "bert.pt2"))
    Path(folder, "bert.json").write_text(case_json(tokens, named_outputs(model(**tokens))))


if __name__ == "__main__":
    main(*sys.argv[1:])
