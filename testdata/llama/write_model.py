"""Writes a small Llama with random weights, for llama.cpp to serve in tests: python write_model.py MODEL.gguf"""

import string
import sys

import gguf
import numpy as np

# With 21 MB of weights a step takes milliseconds, so a request outlasts the noise of HTTP.
LAYERS, WIDTH, HIDDEN, HEADS = 4, 512, 1024, 8


def add_vocabulary(writer: gguf.GGUFWriter) -> int:
    """Has only letters, since a server refuses to send random bytes as text."""
    special = {"<unk>": gguf.TokenType.UNKNOWN, "<s>": gguf.TokenType.CONTROL, "</s>": gguf.TokenType.CONTROL}
    tokens = special | dict.fromkeys("\u2581\n" + string.ascii_letters, gguf.TokenType.NORMAL)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    return len(tokens)


def add_weights(writer: gguf.GGUFWriter, tokens: int) -> None:
    random = np.random.default_rng(0)
    matrices = {"token_embd": (tokens, WIDTH), "output": (tokens, WIDTH)}
    norms = ["output_norm"]
    for layer in range(LAYERS):
        matrices |= {f"blk.{layer}.attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
        matrices |= {f"blk.{layer}.ffn_{name}": (HIDDEN, WIDTH) for name in ("gate", "up")}
        matrices[f"blk.{layer}.ffn_down"] = (WIDTH, HIDDEN)
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
    for name, shape in matrices.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.02, shape).astype(np.float16))
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, np.float32))


def main(path: str) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(4096)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    add_weights(writer, add_vocabulary(writer))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
