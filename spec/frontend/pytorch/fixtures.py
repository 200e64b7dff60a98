"""Writes the small cases that `make test` runs without PyTorch. From the checkout's root:

PYTHONPATH=spec/support python spec/frontend/pytorch/fixtures.py spec/frontend/pytorch/fixtures
"""

import functools
import glob
import json
import sys
import zipfile

import torch
from torch import nn

import saving
import scripted

R, T, root = torch.randn, torch.tensor, sys.argv[1]
save = functools.partial(saving.save, root)
VECTORS = [(T(x),) for x in ([1.0, 2, -1], [-1.0, 2, 1])]
IMAGES = R(2, 2, 4, 4)

layers = nn.Sequential(
    nn.Conv2d(2, 5, 3), nn.BatchNorm2d(5), nn.ReLU(True), nn.Flatten(), nn.Linear(20, 2)
)
save(
    "layers", layers, (IMAGES,), forms="export trace", dynamic=({0: torch.export.Dim("n", max=8)},)
)
save("gelu", nn.GELU(), (T([1.0, -3.0]),), forms="export script")
for name in ("Branches", "Loops", "Lazy", "Raises"):
    save(name.lower(), getattr(scripted, name)(), *VECTORS, forms="script")
save("counter", scripted.Counter(), *VECTORS, forms="export")
save("structures", scripted.Structures(), (R(3), (R(3), R(4)), 0.5, 2), forms="script")
save("conditional", scripted.Conditional(), (R(3, 4),), forms="core")
network = scripted.quantized(scripted.Quantizable(), IMAGES)
save("quantized", network, (IMAGES,), forms="trace", allowance=1.01 * network.linear.scale)
torch.save(nn.Linear(1, 1).state_dict(), f"{root}/state_dict.bin")
torch.save({"weight": R(1)}, f"{root}/old.ckpt", _use_new_zipfile_serialization=False)
torch.save(nn.Linear(1, 1), f"{root}/module.pt")


def without_metadata(fields):
    return {key: value for key, value in fields.items() if key != "metadata"}


# What serves only debugging names this machine's files, and takes most of the space.
for path in glob.glob(f"{root}/*/model.pt*"):
    with zipfile.ZipFile(path) as archive:
        entries = {
            name: archive.read(name) for name in archive.namelist() if "debug_pkl" not in name
        }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            if name.endswith(".json"):
                content = json.dumps(json.loads(content, object_hook=without_metadata))
            archive.writestr(name, content)
