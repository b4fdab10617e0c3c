"""The zoo's architectures and two more detectors, shallow and with random weights."""

import os
from collections.abc import Callable
from functools import partial

import timm
import torch
import torchvision
import transformers as hf
from torch import Tensor, nn
from torch.export import Dim

from conformance.runtimes.declare import Function, Subject
from conformance.runtimes.packages import CACHE
from conformance.zoo import Heads, fitted, images, untrained

WORDS = 200
SIZES = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 128}
TEXT = SIZES | {"vocab_size": WORDS, "pad_token_id": 1}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 16, "use_cache": False}
TWO_STACKS = {"d_model": 64, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128}
TWO_STACKS |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4}


def vision(model: nn.Module, size: int = 64) -> Subject:
    return Subject(fitted(model, images(8, size)), [(images(1, size),)])


def from_timm(name: str, size: int = 64, **options: object) -> Subject:
    return vision(timm.create_model(name, num_classes=10, **options), size)


def from_torchvision(name: str, **options: object) -> Subject:
    return vision(torchvision.models.get_model(name, num_classes=10, **options))


def any_batch() -> Subject:
    model = from_timm("resnet10t").model
    return Subject(model, [(images(2, 64),), (images(3, 64),)], ({0: Dim.DYNAMIC},))


def googlenet() -> Subject:
    return from_torchvision("googlenet", aux_logits=False, init_weights=False)


def segmenter(name: str) -> Subject:
    model = torchvision.models.get_model(name, weights_backbone=None, num_classes=4)
    return vision(Function(lambda model, x: model(x)["out"], model))


def ssdlite() -> Subject:
    detector = torchvision.models.get_model("ssdlite320_mobilenet_v3_large", weights_backbone=None, num_classes=4)
    return vision(Function(lambda heads, x: tuple(heads(x).values()), Heads(detector)), 320)


def video() -> Subject:
    kinds = torchvision.models.video.resnet
    model = kinds.VideoResNet(kinds.BasicBlock, [kinds.Conv2Plus1D] * 4, [1] * 4, kinds.R2Plus1dStem, 10)
    clips = images(16, 32).unflatten(0, (4, 4)).transpose(1, 2).contiguous()
    return Subject(fitted(model, clips), [(clips[:1].clone(),)])


def from_transformers(kind: type, name: str, outputs: list[str], size: int = 64, **options: object) -> Subject:
    def call(model: nn.Module, x: Tensor) -> tuple[Tensor, ...]:
        result = model(pixel_values=x)
        return tuple(result[output] for output in outputs)

    return vision(Function(call, untrained(kind, name, **options)), size)


def detr() -> Subject:
    backbone = hf.ResNetConfig(depths=[1] * 4, hidden_sizes=[16, 32, 48, 64], out_features=["stage4"])
    options = TWO_STACKS | {"backbone_config": backbone, "num_queries": 10}
    return from_transformers(hf.AutoModelForObjectDetection, "detr", ["logits", "pred_boxes"], **options)


def rt_detr() -> Subject:
    widths = [32, 48, 64]
    backbone = hf.RTDetrResNetConfig(depths=[1] * 4, hidden_sizes=[16, *widths], out_indices=[2, 3, 4])
    options = TWO_STACKS | {"backbone_config": backbone, "num_queries": 10, "num_denoising": 0, "decoder_layers": 2}
    options |= {"encoder_in_channels": widths, "encoder_hidden_dim": 64, "decoder_in_channels": [64] * 3}
    return from_transformers(hf.AutoModelForObjectDetection, "rt_detr", ["logits", "pred_boxes"], 128, **options)


def yolo11() -> Subject:
    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(CACHE)}
    from ultralytics.nn.modules import Bottleneck
    from ultralytics.nn.tasks import DetectionModel

    detector = DetectionModel("yolo11n.yaml", verbose=False)
    for block in detector.modules():
        # `fitted` keeps such a branch small. At full weight, one rounding grows past the tolerance.
        if isinstance(block, Bottleneck):
            nn.init.zeros_(block.cv2.bn.weight)
    fitted(detector, images(8, 128))
    detector.model[-1].export = True
    # Boxes and scores differ by orders of magnitude, so each needs a tolerance of its own.
    return Subject(Function(lambda detector, x: detector(x).split([4, 80], 1), detector), [(images(1, 128),)])


def tokens(batch: int, length: int) -> tuple[Tensor, Tensor]:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, -3:] = 0
    return torch.randint(2, WORDS, (batch, length)), mask


def text(kind: type, name: str, is_dynamic: bool = False, **options: object) -> Subject:
    def call(model: nn.Module, ids: Tensor, mask: Tensor) -> Tensor:
        targets = {"decoder_input_ids": ids[:, :5]} if model.config.is_encoder_decoder else {}
        return model(input_ids=ids, attention_mask=mask, **targets)[0]

    model = Function(call, untrained(kind, name, **options))
    if not is_dynamic:
        return Subject(model, [tokens(2, 12)])
    axes = {0: Dim("batch", max=64), 1: Dim("length", max=256)}
    return Subject(model, [tokens(2, 12), tokens(3, 7)], ((axes, axes),))


def whisper() -> Subject:
    special = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 1)
    model = untrained(hf.AutoModel, "whisper", **TWO_STACKS, **special, vocab_size=WORDS, max_source_positions=20)
    call = Function(lambda model, sound, ids: model(sound, decoder_input_ids=ids, use_cache=False)[0], model)
    return Subject(call, [(torch.randn(1, 80, 40), tokens(1, 6)[0])])


def wav2vec2() -> Subject:
    model = untrained(hf.AutoModelForCTC, "wav2vec2", **SIZES, conv_dim=[32] * 7)
    return Subject(Function(lambda model, sound: model(sound).logits, model), [(torch.randn(1, 4000),)])


encoder = partial(text, hf.AutoModel)
decoder = partial(text, hf.AutoModelForCausalLM)
image_encoder = partial(from_transformers, hf.AutoModel, outputs=["last_hidden_state"], image_size=64, **SIZES)
RELATIVE = {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]}

ARCHITECTURES: dict[str, Callable[[], Subject]] = {
    "resnet": partial(from_timm, "resnet14t"),
    "resnet_any_batch": any_batch,
    "mobilenet_v3": partial(from_torchvision, "mobilenet_v3_small"),
    "efficientnet": partial(from_timm, "test_efficientnet"),
    "convnext_v2": partial(from_timm, "convnextv2_atto", depths=(1, 1, 1, 1)),
    "regnet": partial(from_timm, "regnety_002"),
    "ghostnet": partial(from_timm, "ghostnet_050"),
    "mobilevit": partial(from_timm, "mobilevit_xxs"),
    "levit": partial(from_timm, "levit_128s", 224, depth=(1, 1, 1)),
    "swin": partial(from_timm, "swin_tiny_patch4_window7_224", 112, img_size=112, depths=(2, 2), num_heads=(3, 6)),
    "poolformer": lambda: vision(timm.models.MetaFormer(num_classes=10, depths=(1, 1, 1, 1), dims=(16, 32, 48, 64))),
    "eva02": partial(from_timm, "eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    "maxvit": partial(from_timm, "maxvit_nano_rw_256", img_size=64, depths=(1, 1, 1, 1)),
    "densenet": lambda: vision(torchvision.models.DenseNet(8, (2, 2, 2, 2), 16, num_classes=10)),
    "shufflenet": partial(from_torchvision, "shufflenet_v2_x0_5"),
    "googlenet": googlenet,
    "lraspp": partial(segmenter, "lraspp_mobilenet_v3_large"),
    "deeplabv3": partial(segmenter, "deeplabv3_mobilenet_v3_large"),
    "segformer": partial(
        from_transformers, hf.AutoModelForSemanticSegmentation, "segformer", ["logits"], depths=[1] * 4
    ),
    "vit": partial(image_encoder, "vit"),
    "dinov2": partial(image_encoder, "dinov2", size=70),
    "detr": detr,
    "rt_detr": rt_detr,
    "yolo11": yolo11,
    "ssdlite": ssdlite,
    "r2plus1d": video,
    "bert": partial(encoder, "bert", **TEXT),
    "bert_any_size": partial(encoder, "bert", is_dynamic=True, **TEXT),
    "distilbert": partial(encoder, "distilbert", **TEXT, hidden_dim=128),
    "deberta_v2": partial(encoder, "deberta-v2", **TEXT, **RELATIVE),
    "mpnet": partial(encoder, "mpnet", **TEXT),
    "modernbert": partial(encoder, "modernbert", **TEXT),
    "t5": partial(encoder, "t5", d_model=64, d_ff=128, d_kv=16, num_layers=1, vocab_size=WORDS, use_cache=False),
    "bart": partial(encoder, "bart", **TWO_STACKS, vocab_size=WORDS, use_cache=False),
    "gpt2": partial(decoder, "gpt2", **TEXT, use_cache=False),
    "llama": partial(decoder, "llama", **DECODER),
    "qwen3": partial(decoder, "qwen3", **DECODER),
    "qwen3_tied": partial(decoder, "qwen3", **DECODER | {"vocab_size": 1000}, tie_word_embeddings=True),
    "qwen3_any_size": partial(decoder, "qwen3", is_dynamic=True, **DECODER),
    "whisper": whisper,
    "wav2vec2": wav2vec2,
}
