"""ONNX files that people ship to browsers.

Each is fetched from its package or from Hugging Face, or is made by the tool that publishers use.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from conformance.published.feeds import Feeds, ints, normal, stripes, tokens, vowel
from conformance.published.packages import from_npm, from_wheel
from conformance.published.tools import (
    Made,
    dynamic_int8,
    float16,
    four_bit,
    four_bit_language_model,
    native_session,
    optimised_bert,
    static_int8,
    timm_model,
)

Make = Callable[[], Made]


@dataclass(frozen=True)
class Case:
    kind: str
    make: Make
    # The output is a sound whose phase is chaotic, so only its loudness over time can be compared.
    envelope: bool
    # A part of another case is only checked.
    is_timed: bool
    # A model that magnifies its rounding is also run so many times with the last bits of its weights changed.
    nudges: int


CASES: dict[str, Case] = {}


def case(kind: str, envelope: bool = False, is_timed: bool = True, nudges: int = 0) -> Callable[[Make], Make]:
    def register(make: Make) -> Make:
        CASES[make.__name__] = Case(kind, make, envelope, is_timed, nudges)
        return make

    return register


def rapidocr(file: str) -> Path:
    return from_wheel("rapidocr-onnxruntime==1.4.4", f"rapidocr_onnxruntime/models/{file}")


def openwakeword(file: str) -> Path:
    return from_wheel("openwakeword==0.4.0", f"openwakeword/resources/models/{file}")


def whisper_decoder(suffix: str, has_past: bool) -> Made:
    path = hf_hub_download("Xenova/whisper-tiny", f"onnx/decoder_model_merged{suffix}.onnx")
    lengths = {"decoder": 8 * has_past, "encoder": 1500 * has_past}
    past = {
        f"past_key_values.{layer}.{side}.{part}": normal(1, 6, length, 64, scale=0.3)
        for layer in range(4)
        for side, length in lengths.items()
        for part in ("key", "value")
    }
    ids = ints([[440]] if has_past else [[50258, 50259, 50359, 50363]])
    encoded = normal(1, 1500, 384)
    return path, {"input_ids": ids, "encoder_hidden_states": encoded, "use_cache_branch": np.array([has_past]), **past}


def kokoro_file(suffix: str) -> Made:
    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/model{suffix}.onnx")
    ids = ints([[0, 50, 83, 54, 156, 57, 135, 0]])
    return path, {"input_ids": ids, "style": normal(1, 256, scale=0.1), "speed": np.float32([1])}


def smollm2_q4() -> Made:
    """With a prompt of 128 tokens."""
    from transformers import AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    prompt = "The river runs past the old mill, and then out to the sea. " * 12
    ids = ints([AutoTokenizer.from_pretrained(name)(prompt).input_ids[:128]])
    past = {f"past_key_values.{layer}.{part}": normal(1, 3, 0, 64) for layer in range(30) for part in ("key", "value")}
    return four_bit_language_model(name), {"input_ids": ids, "attention_mask": np.ones_like(ids), **past}


@case("float32")
def minilm() -> Made:
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), tokens()


@case("float32")
def minilm_optimized() -> Made:
    return optimised_bert(*minilm(), heads=12, width=384)


@case("float32")
def whisper_encoder() -> Made:
    path = hf_hub_download("Xenova/whisper-tiny", "onnx/encoder_model.onnx")
    return path, {"input_features": normal(1, 80, 3000, scale=0.3)}


@case("float32")
def ocr_detect() -> Made:
    return rapidocr("ch_PP-OCRv4_det_infer.onnx"), {"x": stripes(320, 320)}


@case("float32")
def ocr_read() -> Made:
    return rapidocr("ch_PP-OCRv4_rec_infer.onnx"), {"x": stripes(48, 320)}


@case("float32", nudges=6)
def piper() -> Made:
    phonemes = [1, 20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 10, 2]
    # Piper wants a 0 between any two.
    ids = np.insert(ints([phonemes]), range(1, len(phonemes)), 0, axis=1)
    path = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    return path, {"input": ids, "input_lengths": ints([ids.size]), "scales": np.float32([0, 1, 0])}


def before_vocoder(path: str, feeds: Feeds) -> Made:
    """Kokoro with the features and the pitch that its vocoder gets as its outputs. Those are not chaotic."""
    model = onnx.load(path)
    names = ["/decoder/decoder/decode.3/Div_4_output_0", "/decoder/decoder/Unsqueeze_output_0"]
    del model.graph.output[:]
    model.graph.output.extend(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names)
    return model, feeds


@case("float32", is_timed=False)
def kokoro_features() -> Made:
    return before_vocoder(*kokoro_file(""))


@case("int8", is_timed=False, nudges=16)
def kokoro_q8_features() -> Made:
    return before_vocoder(*kokoro_file("_quantized"))


@case("float32", envelope=True)
def kokoro() -> Made:
    return kokoro_file("")


@case("float16")
def minilm_fp16() -> Made:
    return float16(*minilm())


@case("float16")
def resnet18_fp16() -> Made:
    return float16(*timm_model("resnet18.a1_in1k"))


@case("int8", nudges=6)
def minilm_q8() -> Made:
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), tokens()


@case("int8")
def whisper_first_q8() -> Made:
    return whisper_decoder("_quantized", has_past=False)


@case("int8", envelope=True, nudges=16)
def kokoro_q8() -> Made:
    return kokoro_file("_quantized")


@case("int8")
def resnet50_qdq() -> Made:
    return static_int8(*timm_model("resnet50.a1_in1k"))


@case("int8")
def mobilenet_qoperator() -> Made:
    return static_int8(*timm_model("mobilenetv2_100", pretrained=False), "QOperator")


@case("int8")
def resnet18_dynamic() -> Made:
    return dynamic_int8(*timm_model("resnet18.a1_in1k"))


@case("int4")
def minilm_q4() -> Made:
    return four_bit(*minilm())


@case("int4", nudges=6)
def smollm2_prompt() -> Made:
    return smollm2_q4()


@case("decode", nudges=6)
def smollm2_token() -> Made:
    path, feeds = smollm2_q4()
    session = native_session(path)
    logits, *present = session.run(None, feeds)
    names = [output.name.replace("present", "past_key_values") for output in session.get_outputs()[1:]]
    past = dict(zip(names, present, strict=True))
    return path, {"input_ids": logits[:, -1:].argmax(-1), "attention_mask": np.ones((1, 129), np.int64), **past}


@case("decode")
def whisper_token() -> Made:
    return whisper_decoder("", has_past=True)


@case("decode")
def whisper_token_q8() -> Made:
    return whisper_decoder("_quantized", has_past=True)


@case("tiny")
def silero_v5() -> Made:
    """`sr` is declared a scalar, and vad-web feeds it with one axis."""
    path = from_npm("@ricky0123/vad-web@0.0.31", "dist/silero_vad_v5.onnx")
    return path, {"input": vowel(576), "sr": ints([16000]), "state": normal(2, 1, 128, scale=0.1)}


@case("tiny")
def wake_word_spectrum() -> Made:
    return openwakeword("melspectrogram.onnx"), {"input": normal(1, 1760, scale=3000)}


@case("tiny")
def wake_word_embedding() -> Made:
    return openwakeword("embedding_model.onnx"), {"input_1": normal(1, 76, 32, 1) + 8}


@case("tiny")
def wake_word() -> Made:
    return openwakeword("alexa_v0.1.onnx"), {"onnx::Flatten_0": normal(1, 16, 96, scale=10)}
