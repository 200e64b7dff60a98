"""Usage: formats.py FOLDER. Networks with random weights, in each of PyTorch's formats."""

import os
import sys

import timm
import torch
from torch import nn
from torch.jit._script import script
from torch.jit._trace import trace


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(128, 256, 2, batch_first=True), nn.Linear(256, 32)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True), 2
        )

    def forward(self, x):
        return self.layers(x)


torch.manual_seed(0)
NETWORKS = {
    "resnet18": (timm.create_model("resnet18"), (1, 3, 224, 224)),
    "mobilenet_v2": (timm.create_model("mobilenetv2_100"), (1, 3, 224, 224)),
    "lstm": (Tagger(), (1, 32, 128)),
    "encoder": (Encoder(), (1, 64, 256)),
}

os.makedirs(sys.argv[1], exist_ok=True)
for name, (network, shape) in NETWORKS.items():
    path, example = os.path.join(sys.argv[1], name), (torch.randn(shape),)
    with torch.no_grad():
        # Statistics of its own activations keep those from vanishing.
        for norm in network.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.momentum = 1.0
                nn.init.uniform_(norm.weight, 0.5, 1.5)
        network.train()(*example)
    program = torch.export.export(network.eval(), example)
    torch.export.save(program, path + ".pt2")
    torch.export.save(program.run_decompositions(), path + ".core.pt2")
    trace(network, example, check_trace=False).save(path + ".traced.pt")
    script(network).save(path + ".scripted.pt")
    torch.onnx.export(program, f=path + ".onnx", external_data=False, verbose=False)
