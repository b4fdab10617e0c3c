"""Writes SmolLM2 for llama.cpp in Q4_0, which has 4-bit weights in blocks of 32, as the ONNX files have."""

import json
import sys
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM, PretrainedConfig

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


def describe(file: gguf.GGUFWriter, config: PretrainedConfig) -> None:
    file.add_context_length(2048)
    file.add_embedding_length(config.hidden_size)
    file.add_block_count(config.num_hidden_layers)
    file.add_feed_forward_length(config.intermediate_size)
    file.add_head_count(config.num_attention_heads)
    file.add_head_count_kv(config.num_key_value_heads)
    file.add_layer_norm_rms_eps(config.rms_norm_eps)
    file.add_rope_freq_base(float(config.rope_parameters["rope_theta"]))

    tokenizer = json.loads(Path(hf_hub_download(NAME, "tokenizer.json")).read_text())["model"]
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    file.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["merges"]])
    file.add_bos_token_id(config.bos_token_id)
    file.add_eos_token_id(config.eos_token_id)


def main(path: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(NAME).float()
    config = model.config
    file = gguf.GGUFWriter(path, "llama")
    describe(file, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        values = weight.detach().numpy()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring channels, and not the halves of a head.
            values = (
                values.reshape(-1, 2, config.head_dim // 2, config.hidden_size).swapaxes(1, 2).reshape(values.shape)
            )
        kind = gguf.GGMLQuantizationType.Q4_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        file.add_tensor(names.get_name(name, (".weight",)), gguf.quantize(values, kind), raw_dtype=kind)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()


if __name__ == "__main__":
    main(sys.argv[1])
