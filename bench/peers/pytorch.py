"""Training steps in eager PyTorch, for bench/suites/training.lua.

The argument is an .npz file with the batch and the layers. Each line of input is a number of
threads, and is answered by one line: the first two losses, the fastest settings, and the seconds
of a step in each of a few samples.
"""

import itertools
import sys
import time

import numpy
import torch
import torch.nn.functional as F

SAMPLES, SAMPLE_SECONDS = 3, 0.02

arrays = {name: torch.from_numpy(array) for name, array in numpy.load(sys.argv[1]).items()}
layer_count = sum(name.endswith(".weight") for name in arrays)


def make_step(implementation, layout):
    def placed(name):
        tensor = arrays[name].clone()
        return tensor.to(memory_format=getattr(torch, layout)) if tensor.dim() == 4 else tensor

    layers = [
        [placed(f"layers.{number}.{part}").requires_grad_() for part in ("weight", "bias")]
        for number in range(1, layer_count + 1)
    ]
    data, labels = placed("data"), placed("labels")
    optimizer = torch.optim.Adam(itertools.chain(*layers), **{implementation: True})

    def step():
        x = data
        for weight, bias in layers[:-1]:
            if weight.dim() == 4:
                x = F.conv2d(x, weight, bias, padding=weight.shape[-1] // 2)
                x = F.max_pool2d(x.relu_(), 2)
            else:
                x = F.linear(x.flatten(1), weight, bias).relu_()
        loss = F.cross_entropy(F.linear(x.flatten(1), *layers[-1]), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


def sample(step):
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < SAMPLE_SECONDS:
        step()
        count += 1
    return (time.perf_counter() - start) / count


torch.set_flush_denormal(True)
layouts = ["contiguous_format"] + ["channels_last"] * (arrays["data"].dim() == 4)
steps = {"+".join(way): make_step(*way) for way in itertools.product(("fused", "foreach"), layouts)}
losses = [[step().item() for _ in range(2)] for step in steps.values()][0]
fastest = {}
for line in sys.stdin:
    threads = int(line)
    torch.set_num_threads(threads)
    if threads not in fastest:
        fastest[threads] = min(steps, key=lambda way: min(sample(steps[way]) for _ in range(4)))
    samples = [sample(steps[fastest[threads]]) for _ in range(SAMPLES + 1)][1:]
    time.sleep(0.05)  # until its threads have stopped spinning
    print(*losses, fastest[threads], *samples, flush=True)
