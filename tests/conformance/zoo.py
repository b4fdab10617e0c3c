"""Loads the real models of models.json, which conformance and the benchmark use."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import timm
import torch
import torchvision
import transformers as hf
from torch import Tensor, nn
from torch.export import Dim

from conformance.quantization import quantized, quantized_engine

Inputs = dict[str, Tensor]


@dataclass(frozen=True)
class Subject:
    """A model and its inputs. The export traces the first case, and the benchmark times the one named `example`."""

    model: nn.Module
    cases: dict[str, Inputs]
    dynamic_shapes: dict | None = None
    # The same quantised model for each of PyTorch's other engines.
    twins: dict[str, nn.Module] = field(default_factory=dict)


class LastLogits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Tensor]:
        result = self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False)
        return {"logits": result.logits[:, -1]}


class Picked(nn.Module):
    """Calls a model with some fixed arguments, and keeps some of its outputs."""

    def __init__(self, model: nn.Module, outputs: list[str], **fixed: object) -> None:
        super().__init__()
        self.model, self.outputs, self.fixed = model, outputs, fixed

    def forward(self, **inputs: Tensor) -> dict[str, Tensor]:
        result = self.model(**inputs, **self.fixed)
        return {name: result[name] for name in self.outputs}


class Heads(nn.Module):
    """A torchvision detector up to its boxes and scores, since torch.export cannot trace what follows."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = detector.backbone, detector.head

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        return self.head(list(self.backbone(x).values()))


class Detections(nn.Module):
    """A whole torchvision detector, for one image. Scripted, a detector gives its losses first."""

    def __init__(self, detector: nn.Module) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        if torch.jit.is_scripting():
            return self.detector([image])[1][0]
        return self.detector([image])[0]


class Cached(nn.Module):
    """A decoder whose keys and values, one pair for each layer, go in and come out longer."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor, **past: Tensor) -> dict[str, Tensor]:
        cache = hf.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[f"key_{layer}"], past[f"value_{layer}"], layer)
        logits = self.model(input_ids=input_ids, attention_mask=attention_mask, past_key_values=cache).logits
        present = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
        return {"logits": logits[:, -1]} | {f"new_{name}": tensor for name, tensor in zip(past, present, strict=True)}


def images(batch: int, size: int = 224) -> Tensor:
    """Smooth patches under noise, so that pooled features differ from one image to the next."""
    patches = nn.functional.interpolate(torch.randn(batch, 3, 7, 7), size=size, mode="bilinear")
    return patches + 0.5 * torch.randn(batch, 3, size, size)


def tokens(batch: int, length: int) -> Inputs:
    ids = torch.randint(1000, 20000, (batch, length))
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def vision(model: nn.Module, input_name: str = "x", size: int = 224) -> Subject:
    return Subject(model, {"example": {input_name: images(1, size)}})


def text(model: nn.Module) -> Subject:
    padded = tokens(3, 19)
    padded["attention_mask"][1, 12:] = 0
    padded["attention_mask"][2, :5] = 0  # Under a causal mask, left padding hides whole rows.
    axes = {0: Dim("batch", max=64), 1: Dim("length", max=511)}
    return Subject(model, {"example": tokens(2, 64), "padded": padded}, dict.fromkeys(padded, axes))


def fitted(model: nn.Module, batch: Tensor | None = None) -> nn.Module:
    """Fits the batch norms of an untrained model, whose activations would otherwise shrink to zero."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            module.momentum = None
            # A residual branch that starts at zero stays small. At full weight, LeViT grows one rounding of its input
            # past the tolerance, so that PyTorch does not match itself.
            scale = 1 if module.weight.any() else 0.25
            nn.init.uniform_(module.weight, 0.75 * scale, 1.25 * scale)
            nn.init.normal_(module.bias, std=0.1)
        elif isinstance(module, nn.Linear):
            nn.init.kaiming_normal_(module.weight)
    with torch.no_grad():
        model.train()(images(16) if batch is None else batch)
    return model


def untrained_timm(name: str) -> Subject:
    model = timm.create_model(name)
    size = model.default_cfg["input_size"][-1]
    return vision(fitted(model, images(8, size)), size=size)


def segmenter(name: str) -> Subject:
    model = fitted(torchvision.models.get_model(name, weights_backbone=None, num_classes=4), images(8))
    key = next(iter(inspect.signature(model.forward).parameters))
    cases = {"example": {key: images(1)}, "other": {key: images(1)[:, :, :131, :180].clone()}}
    return Subject(model, cases, {key: {2: Dim.DYNAMIC, 3: Dim.DYNAMIC}})


def detector_heads(name: str) -> Subject:
    model = Heads(torchvision.models.get_model(name, weights_backbone=None, num_classes=8))
    return vision(fitted(model, images(8, 320)), size=320)


def whole_detector(name: str) -> Subject:
    """Few boxes are kept, since the order of many would hang on the last bits of their scores."""
    detector = torchvision.models.get_model(name, weights_backbone=None, num_classes=4, detections_per_img=20)
    fitted(Heads(detector), detector.transform(list(images(4, 320)))[0].tensors)
    return Subject(Detections(detector), {case: {"image": images(1, 320)[0]} for case in ("example", "other")})


def mask_detector(name: str) -> Subject:
    """Mask R-CNN on a small backbone and small images, since it gives an image for each box."""
    detection = torchvision.models.detection
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name=name, weights=None, norm_layer=nn.BatchNorm2d)
    counts = {"rpn_pre_nms_top_n_test": 20, "rpn_post_nms_top_n_test": 8, "box_detections_per_img": 8}
    detector = detection.MaskRCNN(fitted(backbone, images(8, 96)), 3, min_size=96, max_size=128, **counts)
    # As they start, the heads give nearly the same score to every box.
    for head in (detector.rpn.head.cls_logits, detector.roi_heads.box_predictor.cls_score):
        nn.init.normal_(head.weight, std=0.03)
    # Logits in the hundreds would turn the last bits of a box into visible changes of its mask.
    nn.init.normal_(detector.roi_heads.mask_predictor.mask_fcn_logits.weight, std=0.02)
    cases = {"example": {"image": images(1, 64)[0]}, "other": {"image": images(1, 80)[0, :, :56].clone()}}
    return Subject(Detections(detector), cases)


def quantized_classifier(name: str) -> Subject:
    """torchvision's quantisable network, with the trained weights that timm has under `name`."""
    model = getattr(torchvision.models.quantization, name.partition(".")[0])().eval()
    model.load_state_dict(timm.create_model(name, pretrained=True).state_dict())
    model.fuse_model()
    batch = images(4)
    twins = {}
    for engine in {"fbgemm", "qnnpack", "onednn"} & set(torch.backends.quantized.supported_engines):
        with quantized_engine(engine):
            twins[engine] = quantized(model, batch)
    return Subject(quantized(model, batch), {"example": {"x": images(1)}}, twins=twins)


def video(name: str) -> Subject:
    clips = images(32, 64).unflatten(0, (4, 8)).transpose(1, 2).contiguous()
    return Subject(fitted(torchvision.models.get_model(name), clips), {"example": {"x": clips[:1].clone()}})


def untrained(kind: type, name: str, **options: object) -> nn.Module:
    return kind.from_config(hf.AutoConfig.for_model(name, **options))


def small_encoder(name: str) -> Subject:
    sizes = {"num_hidden_layers": 4, "hidden_size": 256, "num_attention_heads": 4, "intermediate_size": 1024}
    relative = {"relative_attention": True, "position_buckets": 32, "pos_att_type": ["p2c", "c2p"]}
    return text(untrained(hf.AutoModel, name, **sizes, **(relative if name == "deberta-v2" else {})))


def translator(model: nn.Module) -> Subject:
    subject = text(Picked(model, ["last_hidden_state"], use_cache=False))
    for inputs, length in zip(subject.cases.values(), (16, 7), strict=True):
        inputs["decoder_input_ids"] = tokens(len(inputs["input_ids"]), length)["input_ids"]
    axes = subject.dynamic_shapes["input_ids"]
    subject.dynamic_shapes["decoder_input_ids"] = {0: axes[0], 1: Dim("target_length", max=511)}
    return Subject(subject.model, subject.cases, {"inputs": subject.dynamic_shapes})


def transcriber(name: str) -> Subject:
    model = Picked(hf.AutoModel.from_pretrained(name), ["last_hidden_state"], use_cache=False)
    inputs = {"input_features": torch.randn(1, 80, 3000) / 2, "decoder_input_ids": tokens(1, 8)["input_ids"]}
    return Subject(model, {"example": inputs})


def speech_encoder(name: str) -> Subject:
    cases = {"example": {"input_values": torch.randn(1, 16000)}, "other": {"input_values": torch.randn(1, 9001)}}
    return Subject(hf.AutoModelForCTC.from_pretrained(name), cases, {"input_values": {1: Dim.DYNAMIC}})


def cached_decoder(name: str) -> Subject:
    model = hf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def step(past: int, new: int) -> Inputs:
        inputs = tokens(1, past + new)
        with torch.no_grad():
            layers = model(inputs["input_ids"][:, :past]).past_key_values.layers
        for number, layer in enumerate(layers):
            inputs |= {f"key_{number}": layer.keys.contiguous(), f"value_{number}": layer.values.contiguous()}
        return inputs | {"input_ids": inputs["input_ids"][:, past:].clone()}

    cases = {"export": step(5, 3), "example": step(32, 1)}
    past = {name: {2: Dim.DYNAMIC} for name in list(cases["export"])[2:]}
    return Subject(
        Cached(model), cases, {"input_ids": {1: Dim.DYNAMIC}, "attention_mask": {1: Dim.DYNAMIC}, "past": past}
    )


LOADERS: dict[str, Callable[[str], Subject]] = {
    "timm": lambda name: vision(timm.create_model(name, pretrained=True)),
    "torchvision": lambda name: vision(fitted(torchvision.models.get_model(name))),
    "image-classifier": lambda name: vision(hf.AutoModelForImageClassification.from_pretrained(name), "pixel_values"),
    "text-encoder": lambda name: text(hf.AutoModel.from_pretrained(name)),
    "language-model": lambda name: text(LastLogits(hf.AutoModelForCausalLM.from_pretrained(name))),
    "timm-untrained": untrained_timm,
    "segmenter": segmenter,
    "untrained-segmenter": lambda name: vision(
        untrained(hf.AutoModelForSemanticSegmentation, name, initializer_range=0.1), "pixel_values"
    ),
    "image-encoder": lambda name: vision(hf.AutoModel.from_pretrained(name), "pixel_values"),
    "detector": lambda name: vision(
        Picked(hf.AutoModelForObjectDetection.from_pretrained(name), ["logits", "pred_boxes"]), "pixel_values", 320
    ),
    "detector-heads": detector_heads,
    "whole-detector": whole_detector,
    "mask-detector": mask_detector,
    "quantized": quantized_classifier,
    "video": video,
    "untrained-text-encoder": small_encoder,
    "translator": lambda name: translator(hf.AutoModel.from_pretrained(name)),
    "untrained-translator": lambda name: translator(
        untrained(hf.AutoModel, name, d_model=256, encoder_layers=3, decoder_layers=3)
    ),
    "transcriber": transcriber,
    "speech-encoder": speech_encoder,
    "cached-decoder": cached_decoder,
}

MODELS: dict[str, dict[str, str]] = json.loads(Path(__file__).with_name("models.json").read_text())


def load(row: dict[str, str]) -> Subject:
    torch.manual_seed(0)
    return LOADERS[row["loader"]](row["id"])
