"""Converts SmolLM2-135M-Instruct to an F16 GGUF file, and has ggml itself quantize that."""

import ctypes
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy, and so safetensors, the name bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from platformdirs import user_cache_path
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KINDS = ("F16", "Q8_0", "Q4_0", "Q4_K_M")
DEFAULT_FOLDER = user_cache_path("narrowmul") / "models"


def download() -> Path:
    """Returns the model's folder in the Hugging Face cache."""
    return Path(snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]))


def gguf_file(folder: Path, kind: str) -> Path:
    """Returns the GGUF file of this kind in `folder`, and makes it first if it is not there."""
    path = folder / f"SmolLM2-135M-Instruct-{kind}.gguf"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with _complete_or_absent(path) as partial:
            if kind == "F16":
                convert(download(), partial)
            else:
                _quantize(gguf_file(folder, "F16"), partial, kind)
    return path


def convert(source: Path, target: Path, matrices: gguf.GGMLQuantizationType = gguf.GGMLQuantizationType.F16) -> None:
    """Writes a SmolLM2 folder as a GGUF file that llama.cpp runs. Norms stay float32, as ggml needs."""
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{matrices.name}"])
    _add_sizes(writer, config)
    _add_vocabulary(writer, json.loads((source / "tokenizer.json").read_bytes()), config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, stored in load_file(source / "model.safetensors").items():
        values = stored.astype(np.float32)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates value i of a head with value i + head_size / 2; ggml rotates neighbours.
            order = np.arange(len(values)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1)
            values = values[order.ravel()]
        stored_type = matrices if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        gguf_name = f"{names[name.removesuffix('.weight')]}.weight"
        writer.add_tensor(gguf_name, gguf.quants.quantize(values, stored_type), raw_dtype=stored_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _quantize(source: Path, target: Path, kind: str) -> None:
    import llama_cpp  # compiles llama.cpp when installed, so the F16 conversion does without it

    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = gguf.LlamaFileType[f"MOSTLY_{kind}"]
    if llama_cpp.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(settings)) != 0:
        raise RuntimeError(f"ggml could not quantize {source} to {kind}")


@contextmanager
def _complete_or_absent(path: Path) -> Iterator[Path]:
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
