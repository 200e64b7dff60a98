"""Downloads MiniLM, and stores what ONNX Runtime and its own tokeniser make of some inputs."""

import json
import sys
from pathlib import Path

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

SIZES = [(1, 1), (1, 16), (3, 37), (1, 128), (8, 64)]
TEXTS = [
    "",
    "Where's the BLACKSMITH?! I've 1,250.50 coins... (unaffordable)",
    " tabs\tand\r\nlines\x07 zero\u200bwidth\u00a0space ",
    "\u201cCaf\u00e9\u201d \u2014 cafe\u0301 \u00bfqu\u00e9? \u20ac5 \u4f60\u597d\uff0c\u4e16\u754c",
    "\u043f\u0440\u0438\u0432\u0435\u0442 \U0001f409 dragon\U0001f409 \u2764\ufe0f",
    "x" * 100 + " " + "x" * 101,
    "many words " * 200,
    *(f"a{chr(code)}b" for code in [*range(1, 0x180), *range(0x2000, 0x2045)]),
]

folder = Path(sys.argv[1])
for name in ["onnx/model.onnx", "vocab.txt", "tokenizer.json"]:
    hf_hub_download("Xenova/all-MiniLM-L6-v2", name, local_dir=folder)

tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(128)
(folder / "tokens.json").write_text(json.dumps([[t, tokenizer.encode(t).ids] for t in TEXTS]))

session = onnxruntime.InferenceSession(folder / "onnx/model.onnx")
random = numpy.random.default_rng(1)
for number, (batch, length) in enumerate(SIZES):
    mask = numpy.ones((batch, length), "int64")
    mask[1:, length // 2 :] = 0
    inputs = {
        "input_ids": random.integers(0, 30000, mask.shape),
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, mask.shape),
    }
    expected = session.run(None, inputs)[0]
    numpy.savez_compressed(folder / f"{number}.npz", expected=expected, **inputs)
