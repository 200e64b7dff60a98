"""Seeded PyTorch models, converted by coremltools, with PyTorch's outputs."""

import sys

import coremltools as ct
import numpy
import torch
import torchvision
from torch import nn
from torch.jit._trace import trace
from torch.nn import functional as F

from conformance import Case

ROOT = sys.argv[1]
torch.manual_seed(1)
torch.backends.mha.set_fastpath_enabled(False)


class Function(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*inputs, *self.layers)


def each(*layers):
    return Function(lambda x, *parts: tuple(part(x) for part in parts), *layers)


def flat(sequence, states):
    return sequence, *states


def plain(tensor):
    """Core ML has only these two types, and no scalars."""
    array = numpy.atleast_1d(tensor.detach().numpy())
    return array.astype("int32" if array.dtype.kind == "i" else "float32")


def typed(tensors, ports):
    int32 = ct.proto.FeatureTypes_pb2.ArrayFeatureType.INT32
    return [
        plain(tensor).astype("int32" if port.type.multiArrayType.dataType == int32 else "float32")
        for tensor, port in zip(tensors, ports)
    ]


def add(name, module, *inputs, shape=None, again=None):
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.1)
            layer.running_var.uniform_(0.5, 1.5)
    case, module = Case(ROOT, name), module.eval()
    types = [
        ct.TensorType(f"x{number}", shape or x.shape, plain(x).dtype.type)
        for number, x in enumerate(inputs)
    ]
    spec = ct.convert(
        trace(module, inputs, check_trace=False), inputs=types, convert_to="neuralnetwork"
    ).get_spec()
    ct.utils.save_spec(spec, case.path("model.mlmodel"))
    for run in (inputs, *([[again]] if again is not None else [])):
        outputs = module(*run)
        outputs = outputs if isinstance(outputs, tuple) else [outputs]
        case.add_run(typed(run, spec.description.input), typed(outputs, spec.description.output))
    case.finish("model.mlmodel")


image, rows = torch.randn(2, 4, 7, 6), torch.randn(2, 5, 8)
add(
    "convolutions",
    each(
        nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), 2),
        nn.Conv2d(4, 2, 2, padding="same", bias=False),
        nn.ConvTranspose2d(4, 6, 3, 2, 1, groups=2),
        nn.ConvTranspose2d(4, 2, 3, 2, 1, 1),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        nn.AvgPool2d(3, 2, 1),
        nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        nn.AdaptiveAvgPool2d(1),
        nn.PixelShuffle(2),
        nn.ReflectionPad2d((1, 2, 0, 1)),
        nn.ReplicationPad2d(1),
        nn.ConstantPad2d((1, 0, 2, 1), 3),
        nn.Upsample(scale_factor=2),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.Upsample((9, 4), mode="bilinear", align_corners=True),
    ),
    image,
)
add(
    "volumes",
    each(
        nn.Conv3d(2, 3, 2, padding=(1, 0, 1)),
        nn.ConvTranspose3d(2, 2, 2, 2),
        nn.MaxPool3d(2),
        nn.AvgPool3d(2, 1, 1),
    ),
    torch.randn(1, 2, 4, 4, 5),
)
add(
    "norms",
    each(
        nn.BatchNorm2d(4),
        nn.InstanceNorm2d(4, affine=True),
        nn.GroupNorm(2, 4),
        nn.LayerNorm((7, 6)),
        nn.LocalResponseNorm(3, 0.5),
        nn.Softmax(1),
        nn.LogSoftmax(-1),
    ),
    image,
)
add(
    "activations",
    Function(
        lambda x, *parts: torch.stack([part(x) for part in parts]),
        nn.ReLU(),
        nn.ReLU6(),
        nn.LeakyReLU(0.2),
        nn.PReLU(4),
        nn.ELU(),
        nn.Tanh(),
        nn.Sigmoid(),
        nn.Hardsigmoid(),
        nn.Hardswish(),
        nn.SiLU(),
        nn.GELU(),
        nn.GELU("tanh"),
        nn.Softplus(),
        nn.Softsign(),
        nn.Hardtanh(),
    ),
    image * 3,
)
add(
    "shapes",
    Function(
        lambda x: (
            x.permute(2, 0, 1),
            x[1, 1:4:2],
            x[..., -1],
            x.flip(1),
            x.repeat(2, 1, 1),
            *x.split([3, 5], 2),
            x.chunk(2, 2)[1],
            torch.cat([x, -x], 1),
            x.cumsum(1),
            x.argmax(1),
            x.argmin(2),
            *x.topk(2),
            x.argsort(1),
            x.triu(1),
            x.tril(),
            x[:, torch.tensor([3, 0])],
            x.gather(2, x.argsort(2)),
            torch.where(x > 0, x, x * x),
            x.sum(1),
            x.mean((0, 2)),
            x.amax(2),
            x.amin(0),
            x.logsumexp(1),
            x @ x.transpose(1, 2),
            F.normalize(x, dim=2),
        )
    ),
    rows,
)
add(
    "lstm",
    Function(
        lambda x, a, b: (*flat(*a(x)), *flat(*b(-x))),
        nn.LSTM(8, 3, 2),
        nn.LSTM(8, 3, bidirectional=True),
    ),
    rows,
)
add("gru", Function(lambda x, a, b: (a(x)[0], b(x)[0]), nn.GRU(8, 3), nn.RNN(8, 3)), rows)
add(
    "transformer",
    nn.Sequential(
        nn.Embedding(11, 8),
        nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, activation="gelu"),
    ),
    torch.randint(11, (2, 5)),
)
add(
    "open_shapes",
    Function(lambda x, conv: conv(x).flatten(2).transpose(1, 2), nn.Conv2d(4, 2, 3)),
    image,
    shape=(ct.RangeDim(1, 4), 4, ct.RangeDim(3, 16), 6),
    again=torch.randn(3, 4, 5, 6),
)


def residual(x, stem, branch, head):
    x = stem(x)
    return head(F.adaptive_avg_pool2d(F.relu(branch(x) + x), 1).flatten(1))


add(
    "network",
    Function(
        residual,
        nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
        ),
        nn.Sequential(nn.Conv2d(8, 8, 1, bias=False), nn.BatchNorm2d(8)),
        nn.Linear(8, 4),
    ),
    torch.randn(1, 3, 16, 16),
)
add("resnet", torchvision.models.resnet18(num_classes=10), torch.randn(1, 3, 64, 64))
add("mobilenet", torchvision.models.mobilenet_v3_small(num_classes=10), torch.randn(1, 3, 64, 64))
