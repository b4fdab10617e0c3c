"""Records tests/fixtures/try/media, for boxes, speech and preprocessing. From tests/: python -m record.try_media"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
import transformers as hf
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from torch import Tensor, nn
from torch.export import Dim
from torchvision import ops

from record.exported import FIXTURES, save
from record.try_files import Echo

FOLDER = FIXTURES / "try" / "media"
PHOTO = Image.open(FIXTURES / "try" / "photo.png")
NAMES = ["ant", "bee's knee", "<i>cat</i>"]
SIDE = 32
FLOAT, INT = TensorProto.FLOAT, TensorProto.INT64


def save_onnx(name: str, nodes: list, inputs: dict, outputs: dict, metadata: dict[str, str] | None = None) -> None:
    values = [[helper.make_tensor_value_info(key, *kind) for key, kind in side.items()] for side in (inputs, outputs)]
    model = helper.make_model(helper.make_graph(nodes, name, *values), opset_imports=[helper.make_opsetid("", 18)])
    helper.set_model_props(model, metadata or {})
    onnx.save(model, FOLDER / name)


def constant(name: str, value: Tensor) -> onnx.NodeProto:
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value.numpy()))


def save_giving(name: str, dims: list, outputs: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """A model whose outputs are the same for every input, since the tests are about how they are read."""
    nodes = [constant(key, value) for key, value in outputs.items()] + [helper.make_node("Identity", ["x"], ["seen"])]
    kinds = {key: (FLOAT if value.is_floating_point() else INT, value.shape) for key, value in outputs.items()}
    save_onnx(name, nodes, {"x": (FLOAT, dims)}, kinds | {"seen": (FLOAT, dims)}, metadata)


def rows(corners: Tensor, scores: Tensor, classes: Tensor, threshold: float) -> list[dict]:
    corners = ops.clip_boxes_to_image(corners, PHOTO.size[::-1])
    order = [index for index in scores.argsort(descending=True) if scores[index] >= threshold]
    return [{"index": int(classes[at]), "score": float(scores[at]), "corners": corners[at].tolist()} for at in order]


def record_boxes() -> dict[str, object]:
    image = [1, 3, SIDE, SIDE]
    centres = torch.cat([10 + 12 * torch.rand(40, 2), 7 + 6 * torch.rand(40, 2)], 1)
    corners = ops.box_convert(centres, "cxcywh", "xyxy")
    scores = torch.rand(40, 3) ** 12
    best, classes = scores.max(1)
    # The photograph of 70 by 45 becomes 32 by 21, with 5 rows of padding above it.
    unpadded = (corners - torch.tensor([0, 5] * 2)) * torch.tensor([70 / 32, 45 / 21] * 2)
    kept = ops.batched_nms(corners, best, classes, 0.45)
    metadata = {"names": str(dict(enumerate(NAMES))), "task": "detect", "imgsz": str([SIDE, SIDE])}
    save_giving("yolo.onnx", image, {"output0": torch.cat([centres, scores], 1).T[None]}, metadata)
    objectness = torch.rand(40, 1) ** 0.3
    save_giving("yolo5.onnx", image, {"output0": torch.cat([centres, objectness, scores], 1)[None]}, metadata)
    product = best * objectness[:, 0]
    kept5 = ops.batched_nms(corners, product, classes, 0.45)
    final = torch.cat([corners, best[:, None], classes[:, None]], 1)[kept][None]
    save_giving("yolo10.onnx", image, {"output0": final}, metadata)

    # ImageNet's preset makes it 56 by 36, and crops from 12 and 2.
    uncropped = (corners + torch.tensor([12, 2] * 2)) * torch.tensor([70 / 56, 45 / 36] * 2)
    save_giving("torchvision.onnx", image, {"scores": best, "labels": classes, "boxes": corners})
    save_giving("anchors.onnx", image, {"offsets": torch.randn(1, 40, 4), "cls_logits": torch.randn(1, 40, 3)})

    logits = 2 * torch.randn(1, 40, 4) + torch.tensor([0, 0, 0, 4])
    detr = {"logits": logits, "pred_boxes": centres[None] / SIDE}
    save_giving("detr.onnx", image, detr)
    output = hf.models.detr.modeling_detr.DetrObjectDetectionOutput(**detr)
    (found,) = hf.DetrImageProcessorPil().post_process_object_detection(output, 0.5, [PHOTO.size[::-1]])

    letterbox = Image.new("RGB", (SIDE, SIDE), (114, 114, 114))
    letterbox.paste(PHOTO.resize((32, 21), Image.Resampling.BILINEAR), (0, 5))
    return {
        "names": NAMES,
        "letterbox": np.array(letterbox).transpose(2, 0, 1)[0].flatten().tolist(),
        "yolo": rows(unpadded[kept], best[kept], classes[kept], 0.25),
        "overlapping": rows(unpadded, best, classes, 0.25),
        "yolo5": rows(unpadded[kept5], product[kept5], classes[kept5], 0.25),
        "torchvision": rows(uncropped, best, classes, 0.5),
        "detr": rows(found["boxes"], found["scores"], found["labels"], 0.5),
    }


def record_preprocessors() -> dict[str, Tensor]:
    """Each file is as Transformers writes it, and each tensor is what Transformers makes with it."""
    colours = {"image_mean": [0.2, 0.4, 0.6], "image_std": [0.5, 0.25, 0.75]}
    square = {"height": 14, "width": 14}
    processors = {
        "clip": hf.CLIPImageProcessorPil(size={"shortest_edge": 17}, crop_size=square, **colours),
        "vit": hf.ViTImageProcessorPil(size={"height": 12, "width": 20}, resample=1, do_normalize=False),
        "convnext": hf.ConvNextImageProcessorPil(size={"shortest_edge": 14}, crop_pct=0.8, **colours),
        "deit": hf.DeiTImageProcessorPil(size={"height": 19, "width": 19}, crop_size=square, resample=0),
        "detr": hf.DetrImageProcessorPil(size={"shortest_edge": 20, "longest_edge": 40}),
        "mobilevit": hf.MobileViTImageProcessorPil(size={"shortest_edge": 16}, crop_size=square, do_rescale=False),
    }
    configs = {name: json.loads(processor.to_json_string()) for name, processor in processors.items()}
    (FOLDER / "preprocessors.json").write_text(json.dumps(configs))
    dims = ["batch_size", "num_channels", "height", "width"]
    save_giving("free.onnx", dims, {})
    sides = {2: Dim("height", min=40, max=48), 3: 4 * Dim("quarter", min=4, max=14)}
    save(FOLDER / "bounded.pt2", Echo(), {"x": torch.zeros(1, 3, 44, 24)}, {"x": sides})
    return {name: run(PHOTO, return_tensors="pt")["pixel_values"].float() for name, run in processors.items()}


class Listener(nn.Module):
    def __init__(self, letters: int) -> None:
        super().__init__()
        self.frames = nn.Conv1d(1, letters, 24, stride=6)

    def forward(self, input_values: Tensor) -> dict[str, Tensor]:
        return {"logits": self.frames(input_values[:, None]).mT, "seen": input_values.clone()}


def record_speech() -> dict[str, object]:
    letters = ["E", "|", "A", "T", "<unk>", "<pad>"]
    (FOLDER / "vocab.json").write_text(json.dumps({letter: index for index, letter in enumerate(letters)}))
    extractor = hf.Wav2Vec2FeatureExtractor(sampling_rate=32000, do_normalize=True)
    with TemporaryDirectory() as folder:
        extractor.save_pretrained(folder)
        (FOLDER / "preprocessor_config.json").write_text(Path(folder, "preprocessor_config.json").read_text())
    model = Listener(len(letters)).eval()
    axes = {"input_values": {1: Dim("samples", min=500, max=1200)}}
    save(FOLDER / "listener.pt2", model, {"input_values": torch.zeros(1, 600)}, axes)
    stereo = np.frombuffer((FIXTURES / "try" / "tones.wav").read_bytes()[44:], "<i2").reshape(-1, 2)
    samples = extractor(stereo[:1200].mean(-1) / 32768, sampling_rate=32000, return_tensors="pt").input_values
    frames = model(samples)["logits"][0].argmax(-1)
    transcript = hf.Wav2Vec2CTCTokenizer(str(FOLDER / "vocab.json")).decode(frames)

    # A blank, the characters of the metadata, and a space.
    columns = nn.functional.one_hot(torch.tensor([1, 1, 0, 1, 4, 2, 0, 3, 3]), 5).float()[None]
    save_giving("reader.onnx", [1, 3, "h", "w"], {"softmax_0": columns}, {"character": "a\r\n|\r\n疗\r\n"})
    return {"transcript": transcript}


def record_voice() -> None:
    """It has Piper's inputs. Its sound is 2,000 samples of a tone for each id, as loud as the first of the scales."""
    nodes = [
        constant("ticks", torch.arange(2000.0)[None, None] / 200),
        constant("axis", torch.tensor([2])),
        constant("first", torch.tensor([0])),
        constant("shape", torch.tensor([1, 1, 1, -1])),
        helper.make_node("Cast", ["input"], ["floats"], to=FLOAT),
        helper.make_node("Unsqueeze", ["floats", "axis"], ["pitches"]),
        helper.make_node("Mul", ["pitches", "ticks"], ["phases"]),
        helper.make_node("Sin", ["phases"], ["tones"]),
        helper.make_node("Gather", ["scales", "first"], ["gain"]),
        helper.make_node("Mul", ["tones", "gain"], ["scaled"]),
        helper.make_node("Reshape", ["scaled", "shape"], ["output"]),
        helper.make_node("Identity", ["input_lengths"], ["count"]),
    ]
    inputs = {"input": (INT, ["batch", "phonemes"]), "input_lengths": (INT, ["batch"]), "scales": (FLOAT, [3])}
    save_onnx("voice.onnx", nodes, inputs, {"output": (FLOAT, [1, 1, 1, "time"]), "count": (INT, ["batch"])})
    phonemes = {phoneme: [index] for index, phoneme in enumerate("_^$ həlˈoʊ")}
    inference = {"noise_scale": 0.5, "length_scale": 1, "noise_w": 0.8}
    voice = {"audio": {"sample_rate": 11025}, "inference": inference, "phoneme_id_map": phonemes}
    (FOLDER / "voice.onnx.json").write_text(json.dumps(voice))


def record_scores() -> dict[str, object]:
    raw = 2 * torch.randn(1, 7)
    outputs = {"raw": raw, "each": raw.sigmoid(), "wide": torch.randn(1, 128), "unit": nn.functional.normalize(raw)}
    save_giving("scores.onnx", [1, 3, 8, 8], outputs)
    return {"raw": raw[0].tolist(), "sigmoid": raw[0].sigmoid().tolist(), "softmax": raw[0].softmax(0).tolist()}


class Lopsided(nn.Module):
    """Its slowest part is its head, although its body, with many small parts, takes longer as a whole."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.ModuleList(Square() for _ in range(12))
        self.head = Square(6)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        for part in self.body:
            x = part(x)
        return {"y": self.head(x)}


class Square(nn.Module):
    def __init__(self, rounds: int = 1) -> None:
        super().__init__()
        self.rounds = rounds

    def forward(self, x: Tensor) -> Tensor:
        for _ in range(self.rounds):
            x = x @ x
        return x


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    record_voice()
    (FOLDER / "expected.json").write_text(json.dumps(record_boxes() | record_speech() | record_scores()))
    np.savez_compressed(FOLDER / "pixels.npz", **{name: it.numpy() for name, it in record_preprocessors().items()})
    save(FOLDER / "lopsided.pt2", Lopsided(), {"x": torch.eye(4)}, {"x": dict.fromkeys([0, 1], Dim("side"))})
    x, ids = np.ones((1, 5), np.float32), np.array([4])
    extras = {"names": np.array(["a", None], object), "tags": np.array([b"a"]), "words": np.array(["a"])}
    np.savez(FOLDER / "strings.npz", x, ids, **extras)
    np.savez(FOLDER / "objects.npz", x=extras["names"])


if __name__ == "__main__":
    main()
