"""Check and time one case of the bundle in PyTorch, eager and under a CUDA graph: peers.py NAME

Each function mirrors one in cases.lua, and takes its weights in the same order.
"""

import json
import math
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from torch.nn import functional

INPUT_SPACING, TOKENS, BATCHES, BATCH_SECONDS = 1000003, 1000, 9, 0.02
HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"


def convolution(weights, x, stride=1):
    weight = next(weights)
    return functional.conv2d(x, weight, next(weights), stride, weight.shape[-1] // 2)


def linear(weights, x):
    return functional.linear(x, next(weights), next(weights))


def normalized(weights, x):
    return functional.layer_norm(x, x.shape[-1:], next(weights), next(weights))


def resnet(weights, sizes, x):
    x = functional.max_pool2d(convolution(weights, x, 2).relu_(), 3, 2, 1)
    for stage, blocks in enumerate(sizes["blocks"]):
        for block in range(blocks):
            stride = 2 if block == 0 and stage > 0 else 1
            y = convolution(weights, convolution(weights, x).relu_(), stride).relu_()
            y = convolution(weights, y)
            x = y.add_(convolution(weights, x, stride) if block == 0 else x).relu_()
    return linear(weights, x.mean((2, 3)))


def attention(weights, x, heads):
    parts = [linear(weights, x).view(1, len(x), heads, -1).transpose(1, 2) for _ in range(3)]
    mixed = functional.scaled_dot_product_attention(*parts)
    return linear(weights, mixed.transpose(1, 2).reshape(x.shape))


def minilm(weights, sizes, tokens):
    x = normalized(weights, functional.embedding(tokens, next(weights)) + next(weights))
    for _ in range(sizes["layers"]):
        x = normalized(weights, x + attention(weights, x, sizes["heads"]))
        x = normalized(weights, x + linear(weights, functional.gelu(linear(weights, x))))
    return x


FUNCTIONS = {
    "resnet50": resnet,
    "minilm": minilm,
    "elementwise": lambda weights, sizes, a, b, c: torch.tanh(a * b + c) * a,
    "softmax": lambda weights, sizes, x: x.softmax(-1),
    "layer_norm": lambda weights, sizes, x: normalized(weights, x),
    "matmul": lambda weights, sizes, a, b: a @ b,
}


def floats(data):
    return torch.frombuffer(bytearray(data), dtype=torch.float32)


def seeded(shape, start, exponent):
    words = ["./measure", "numbers", str(start), str(math.prod(shape)), str(exponent)]
    return floats(subprocess.check_output(words)).view(shape).to(DEVICE)


def seeded_input(position, shape, dtype):
    numbers = seeded(shape, (position + 1) * INPUT_SPACING, -1)
    if dtype == "int64":
        numbers = numbers.double().abs() * TOKENS
    return numbers.to(getattr(torch, dtype))


def time_batch(action, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        action()
    if HAS_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_seconds(action):
    time_batch(action, 3)
    repeats = 1
    while time_batch(action, repeats) < BATCH_SECONDS:
        repeats *= 2
    return statistics.median(time_batch(action, repeats) / repeats for _ in range(BATCHES))


def error_of(output, expected):
    places = torch.arange(len(expected)) * (output.numel() - 1) // max(len(expected) - 1, 1)
    errors = (output.flatten().cpu()[places].float() - expected).abs() / expected.abs().max()
    return errors.nan_to_num(1, 1).max().item()


def main(name):
    folder = Path("cases") / name
    case = json.loads((folder / "case.json").read_text())
    expected = floats((folder / "expected").read_bytes())
    weights = [seeded(**weight) for weight in case["weights"]]
    inputs = [seeded_input(i, x["shape"], x["dtype"]) for i, x in enumerate(case["inputs"])]

    def run():
        return FUNCTIONS[name](iter(weights), case.get("sizes"), *inputs)

    print("pytorch", torch.__version__, "on", torch.cuda.get_device_name() if HAS_GPU else "the CPU")
    print(f"peer {name} eager {median_seconds(run):.4g} {error_of(run(), expected):.2g}", flush=True)
    if HAS_GPU:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            output = run()
        seconds = median_seconds(graph.replay)
        print(f"peer {name} graph {seconds:.4g} {error_of(output, expected):.2g}")


with torch.inference_mode():
    main(sys.argv[1])
