"""Records tests/fixtures/try, for the page's Try it view. From tests/: python -m record.try_files"""

import json
import wave

import numpy as np
import torch
from PIL import Image, ImageOps
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from torch import Tensor, nn
from torch.export import Dim
from torchvision.transforms import v2

from record.exported import FIXTURES, save

FOLDER = FIXTURES / "try"
SENTENCE = "The Cats sat on the mat."
WORDS = "[UNK] [CLS] [SEP] [PAD] the cat ##s sat on mat . <b>"
EXIF_ORIENTATION = 0x0112


class Vision(nn.Module):
    """Each model here also returns its inputs, so that a test sees what the page made."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.ReLU())
        self.head = nn.Linear(4, 7)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        logits = 8 * self.head(self.features(x).mean((2, 3)))
        regions = torch.cat([x, x[:, :1] * 0 + 0.5], 1)
        return {"logits": logits, "pixels": x * 1, "regions": regions, "bright": x[:, :1] * 1}


class Text(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(len(WORDS.split()), len(WORDS.split()))

    def forward(self, input_ids: Tensor, **others: Tensor) -> dict[str, Tensor]:
        return {"logits": self.table(input_ids), "seen": torch.cat([input_ids, *others.values()])}


class Echo(nn.Module):
    def forward(self, x: Tensor) -> dict[str, Tensor]:
        return {"seen": x.clone()}


class Mixed(nn.Module):
    def forward(self, x: Tensor, ids: Tensor) -> dict[str, Tensor]:
        return {"doubled": x * 2, "half": x.half(), "brain": x.bfloat16(), "large": ids + 2**62}


def record_images() -> dict[str, Tensor]:
    y, x = np.mgrid[:45, :70]
    noise = np.random.default_rng(0).integers(0, 40, (45, 70, 3))
    photo = Image.fromarray((np.stack([x * 3, y * 4, 200 - x * 2], -1) + noise).astype(np.uint8))
    photo.save(FOLDER / "photo.png")
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    photo.save(FOLDER / "turned.jpg", exif=exif, quality=95, subsampling=0)
    clear = photo.copy()
    clear.putalpha(Image.fromarray(np.where(x < 30, 0, 255).astype(np.uint8)))
    clear.save(FOLDER / "clear.png")
    turned = ImageOps.exif_transpose(Image.open(FOLDER / "turned.jpg"))
    on_white = Image.alpha_composite(Image.new("RGBA", clear.size, "white"), clear).convert("RGB")

    def tensor(image: Image.Image, mean: list[float], deviation: list[float]) -> Tensor:
        return v2.Normalize(mean, deviation)(v2.functional.pil_to_tensor(image) / 255)[None]

    def cropped(side: int, method: v2.InterpolationMode) -> Image.Image:
        return v2.CenterCrop(14)(v2.Resize(side, method)(photo))

    def stretched(image: Image.Image, size: tuple[int, int] = (14, 14)) -> Image.Image:
        return image.resize(size, Image.Resampling.BILINEAR)

    clip = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
    expected = {
        "imagenet": tensor(cropped(16, v2.InterpolationMode.BILINEAR), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        "clip": tensor(cropped(14, v2.InterpolationMode.BICUBIC), *clip),
        "turned": tensor(stretched(turned), [0.5], [0.5]),
        "clear": tensor(stretched(on_white), [0], [1]),
        "grey": torch.tensor(np.array(stretched(photo.convert("L"), (96, 64))))[None, :, :, None],
    }
    model = Vision().eval()
    save(FOLDER / "vision.pt2", model, {"x": torch.randn(1, 3, 14, 14)})
    grey = {"x": torch.zeros(1, 8, 9, 1, dtype=torch.uint8)}
    save(FOLDER / "grey.pt2", Echo(), grey, {"x": {1: Dim("height"), 2: Dim("width")}})
    outputs = model(expected["imagenet"])
    return expected | {"classes": outputs["logits"].softmax(-1), "regions": outputs["regions"].argmax(1)}


def record_text() -> dict[str, Tensor]:
    tokenizer = Tokenizer(models.WordPiece({word: index for index, word in enumerate(WORDS.split())}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, [("[CLS]", 1), ("[SEP]", 2)])
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.save(str(FOLDER / "tokenizer.json"), pretty=False)

    def encoded(text: str) -> Tensor:
        found = tokenizer.encode(text)
        return torch.tensor([found.ids, found.attention_mask, found.type_ids, range(len(found.ids))])

    expected = {"whole": encoded(SENTENCE)}
    tokenizer.enable_padding(length=7, pad_id=3)
    tokenizer.enable_truncation(7)
    expected |= {"truncated": encoded(SENTENCE), "padded": encoded("cats")}
    names = ["input_ids", "attention_mask", "token_type_ids", "position_ids"]
    example = {name: row[None].clone() for name, row in zip(names, expected["padded"], strict=True)}
    model = Text()
    save(FOLDER / "text.pt2", model, example)
    length = {1: Dim("length", max=16)}
    save(FOLDER / "ranged.pt2", model, example, {"input_ids": length, "others": dict.fromkeys(names[1:], length)})
    return expected | {"next": model.table(torch.tensor(2)).softmax(-1)}


def record_audio() -> dict[str, Tensor]:
    """A tone of 12 kHz is past what 16 kHz can hold, and must vanish."""

    def tone(hertz: int, rate: int) -> np.ndarray:
        return 0.4 * np.sin(2 * np.pi * hertz * np.arange(rate // 20) / rate)

    stereo = np.stack([tone(440, 32000) + tone(12000, 32000), tone(1000, 32000)], -1)
    samples = np.round(stereo * 32767).astype("<i2")
    with wave.open(str(FOLDER / "tones.wav"), "wb") as file:
        file.setparams((2, 2, 32000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    save(FOLDER / "audio.pt2", Echo(), {"x": torch.zeros(1, 1000)})
    resampled = torch.tensor((tone(440, 16000) + tone(1000, 16000)) / 2).float()
    cut = torch.tensor(samples[:1000]).float().mean(-1) / 32768
    return {
        "resampled": nn.functional.pad(resampled, (0, 200)),
        "standard": nn.functional.layer_norm(cut, [1000], eps=1e-7),
    }


def record_arrays() -> dict[str, Tensor]:
    batch = {0: Dim("batch")}
    example = {"x": torch.randn(2, 5), "ids": torch.tensor([3, 9])}
    save(FOLDER / "mixed.pt2", Mixed(), example, {"x": batch, "ids": batch})
    x, ids = np.arange(15).reshape(3, 5) / 3 - 1, np.array([1, 2, 3], np.int32)
    np.savez_compressed(FOLDER / "named.npz", ids=ids, x=x)
    np.savez(FOLDER / "ordered.npz", x, ids)
    np.save(FOLDER / "row.npy", x[0])
    outputs = Mixed()(torch.tensor(x).float(), torch.tensor(ids).long())
    return outputs | {"brain": outputs["brain"].float(), "example": example["x"] * 2}


def main() -> None:
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    expected = record_images() | record_text() | record_audio() | record_arrays()
    np.savez_compressed(FOLDER / "expected.npz", **{name: value.detach().numpy() for name, value in expected.items()})
    labels = ["ant", "bee, honeybee", "<i>cat</i>", "dog", "eel", "fox", "gnu"]
    lines = "".join(f"n0{1440764 + index} {label}\r\n" for index, label in enumerate(labels))
    (FOLDER / "synsets.txt").write_bytes(lines.encode("utf-8-sig"))
    (FOLDER / "config.json").write_text(json.dumps({"id2label": dict(enumerate(label.upper() for label in labels))}))


if __name__ == "__main__":
    main()
