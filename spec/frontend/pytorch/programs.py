"""Control flow, state, open sizes and quantised models."""

import functools
import sys

import torch
import torch.nn.functional as F
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.ao.nn import intrinsic, quantized
from torch.ao.quantization.fx import _decomposed  # noqa: F401 (it registers the operators)
from torch.export import Dim

import saving
import scripted

R, T = torch.randn, torch.tensor
save = functools.partial(saving.save, sys.argv[1])
VECTORS = [(T(x),) for x in ([1.0, 2, -1], [-1.0, 2, 1], [9.0, 9, 9], [0.5, -3, 0])]

for name in ("Branches", "Loops", "Counter", "Lazy", "History"):
    save(name, getattr(scripted, name)(), *VECTORS, forms="script")
save("LoopsOpen", scripted.Loops(), (R(3),), (R(5),), forms="script", shapes={"x": ["n"]})
save("CounterExported", scripted.Counter(), *VECTORS, forms="export core")
save("LongLoop", scripted.LongLoop(), (R(3, 1, 2),), (R(50, 1, 2),), forms="script")
save("Raises", scripted.Raises(), *VECTORS[:3], forms="script")
save("Python", scripted.Python(), VECTORS[0], forms="script")
save(
    "Structures",
    scripted.Structures(),
    (R(3), (R(3), R(4)), 0.5, 2),
    (R(3), (R(3), R(4)), 2.0, 3),
    forms="script",
)
save(
    "Packed",
    scripted.Packed(),
    (R(3, 4, 2), T([2, 4, 1])),
    (R(3, 4, 2), T([3, 1, 2])),
    forms="script trace",
)
save(
    "Conditional",
    scripted.Conditional(),
    (R(3, 4) + 1,),
    (R(5, 4) - 1,),
    forms="export core",
    dynamic=({0: Dim("n")},),
)
save(
    "scan",
    lambda x: (
        *scan(lambda total, row: (total + row, total * row), x[0].clone(), x),
        map_rows(lambda row: row.sin(), x),
    ),
    (R(3, 2),),
    forms="export",
)
save(
    "open_sizes",
    nn.Sequential(
        nn.Conv2d(2, 3, 3, 2), nn.Upsample(scale_factor=2), nn.Flatten(2), nn.Softmax(-1)
    ),
    (R(2, 2, 8, 8),),
    (R(1, 2, 11, 8),),
    forms="export core",
    dynamic=({0: Dim.DYNAMIC, 2: Dim.DYNAMIC},),
)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.layer = nn.TransformerEncoderLayer(
            8, 2, 16, activation="gelu", batch_first=True, norm_first=True
        )

    def forward(self, x, hidden, padding):
        y, weights = self.attention(x, x, x, attn_mask=hidden)
        return y, weights, self.layer(x, src_key_padding_mask=padding), self.attention(x, y, y)[0]


save(
    "Attention",
    Attention(),
    (R(2, 3, 8), torch.ones(3, 3).triu(1) > 0, T([[False, False, True], [False] * 3])),
    forms="export core trace script",
)


class Namesake(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", R(3))

    def forward(self, mask):
        return mask - self.mask.mul_(2) / torch.ops.aten.sym_numel(mask)


save("Namesake", Namesake(), *VECTORS, forms="export core script")


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, mask_check=False)

    def forward(self, x, padding):
        return self.encoder(x, src_key_padding_mask=padding)


save("Nested", Nested(), (R(2, 3, 8), T([[False, False, True], [False] * 3])), forms="trace script")

# Where a real result lies half way between two steps, it may round either way.
IMAGES = R(4, 2, 4, 4)
network = scripted.quantized(scripted.Quantizable(), IMAGES)
save(
    "quantized_network",
    network,
    (IMAGES,),
    forms="trace frozen script",
    allowance=1.01 * network.linear.scale,
)


def weighted(layer):
    weight = layer.weight()
    layer.set_weight_bias(
        torch.quantize_per_tensor(R(weight.shape) / 4, 0.02, 0, torch.qint8), R(layer.bias().shape)
    )
    layer.scale, layer.zero_point = 0.05, 120
    return layer


class QuantizedLayers(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            map(
                weighted,
                [
                    quantized.Conv1d(2, 3, 2),
                    intrinsic.quantized.ConvReLU1d(2, 3, 2),
                    quantized.Conv2d(2, 4, 3, 2, 1, groups=2),
                    intrinsic.quantized.ConvReLU2d(2, 3, 1),
                    quantized.Conv3d(4, 2, 2),
                    intrinsic.quantized.ConvReLU3d(4, 2, 2),
                    quantized.ConvTranspose2d(2, 2, 2, 2),
                    quantized.Linear(4, 3),
                    intrinsic.quantized.LinearReLU(4, 3),
                ],
            )
        )

    def forward(self, x):
        q = torch.quantize_per_tensor(x, 0.05, 64, torch.quint8)
        inputs = [q[:, :, 0]] * 2 + [q] * 2 + [q[None]] * 2 + [q] * 3
        return [layer(own) for layer, own in zip(self.layers, inputs)]


def quantized_functions(x):
    ops = torch.ops.quantized
    a, b = (
        torch.quantize_per_tensor(x, 0.05, 64, torch.quint8),
        torch.quantize_per_tensor(x.flip(0), 0.03, 100, torch.quint8),
    )
    pairs = [
        getattr(ops, name)(a, b, 0.07, 90) for name in "add add_relu mul mul_relu matmul".split()
    ]
    return pairs + [
        ops.add_scalar(a, 1.0),
        ops.add_scalar(a, 9.0),
        ops.add_scalar(a, -12.0),
        ops.mul_scalar(a, 2.0),
        ops.mul_scalar(a, -2.0),
        ops.cat([a, b], 1, 0.06, 80),
        ops.relu6(ops.mul_scalar(a, 4.0)),
        ops.hardswish(a, 0.02, 30),
        ops.sigmoid(a, 0.01, 0),
        ops.softmax(a, 1, 0.01, 0),
        ops.leaky_relu(a, 0.1, False, 0.02, 30),
        ops.layer_norm(a, [4], x[0, 0, 0], x[1, 0, 0], 1e-5, 0.05, 128),
        ops.batch_norm2d(a, *[x[row, :, 0, 0].abs() + 1 for row in range(4)], 1e-5, 0.05, 128),
        a.relu(),
        F.hardtanh(a),
        a.sigmoid(),
        a.tanh(),
        F.hardsigmoid(a),
        F.avg_pool2d(a, 2),
        F.adaptive_avg_pool2d(a, 1),
        a.mean((2, 3)),
        F.interpolate(a, scale_factor=2),
        F.pad(a, (1, 1)),
        a.int_repr(),
        ops.add_scalar(a, 9.0).dequantize(),
        ops.mul_scalar(a, -2.0).dequantize(),
    ]


save("quantized_layers", QuantizedLayers(), (IMAGES,), forms="trace frozen", allowance=1)
save("quantized_functions", quantized_functions, (IMAGES,), forms="trace", allowance=1)


class Repacked(nn.Module):
    def forward(self, x):
        data = torch.quantize_per_tensor(x, 0.05, 64, torch.quint8)
        weight = torch.ops.quantized.linear_prepack(
            torch.quantize_per_tensor(x[0, 0], 0.1, 0, torch.qint8), None
        )
        return torch.ops.quantized.linear(data, weight, 2 * data.q_scale(), data.q_zero_point())


save("quantized_repacked", Repacked(), (IMAGES,), forms="script", allowance=1)


def decomposed(x, scales, zeros):
    ops, tensor, channel = (
        torch.ops.quantized_decomposed,
        (0.05, 3, -20, 20, torch.int8),
        (scales, zeros, 1, -128, 127, torch.int8),
    )
    return (
        ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *tensor), *tensor),
        ops.dequantize_per_channel(ops.quantize_per_channel(x, *channel), *channel),
    )


save("quantized_decomposed", decomposed, (IMAGES, T([0.1, 0.02]), T([0, 5])), forms="export")
dynamic = torch.ao.quantization.quantize_dynamic
save(
    "dynamic_linear",
    dynamic(
        nn.Sequential(nn.Linear(4, 5), intrinsic.LinearReLU(nn.Linear(5, 3), nn.ReLU())),
        {nn.Linear, intrinsic.LinearReLU},
    ),
    (IMAGES,),
    forms="trace script",
    allowance=0.002,
)
# PyTorch also rounds each step's data to 7 bits, and we do not.
for layer in (nn.LSTM, nn.GRU):
    save(
        "dynamic_" + layer.__name__,
        dynamic(nn.Sequential(layer(4, 3))),
        (IMAGES[0],),
        forms="trace",
        allowance=0.02,
    )
