"""Products, layers and transforms."""

import torch
import torch.nn.functional as F
from torch import nn

from saving import case

aten = torch.ops.aten
R = torch.randn

case(
    "products",
    lambda a, b, v: (
        F.linear(a, b.T, b[0]),
        F.linear(a[0], b.T),
        a @ b,
        a[0].mm(b),
        a.bmm(a.mT),
        a[0].mv(v),
        v.dot(v),
        torch.addmm(b[0], a[0], b, beta=2, alpha=3),
        torch.baddbmm(a[..., :3], a, a.mT),
        v.outer(v),
        torch.einsum("bij,jk->bki", a, b),
        torch.tensordot(a, b, 1),
        F.bilinear(a[..., 0], a[:, 0], a),
        torch.linalg.cross(a[..., :3], a[..., 1:]),
        torch._weight_norm(b, v[:, None], 0),
    ),
    R(2, 3, 4),
    R(4, 5),
    R(4),
)

for n in (1, 2, 3):

    def layer(name, *args, **options):
        return getattr(nn, name.replace("#", str(n)))(*args, **options)

    class Layers(nn.ModuleList):
        def forward(self, x):
            return tuple(own(x) for own in self) + (self[0](x[0]),)

    def randomized(norm):
        for tensor in [*norm.parameters(), *norm.buffers()]:
            tensor.copy_(torch.rand(tensor.shape) + 0.5)
        return norm

    x = R(2, 4, *(8, 6, 4)[:n])
    case(
        f"convolutions{n}",
        Layers(
            [
                layer("Conv#d", 4, 6, 3, 2, 1, groups=2),
                layer("Conv#d", 4, 2, 2, padding="same", bias=False),
                layer("Conv#d", 4, 2, 2, dilation=2),
                layer("ConvTranspose#d", 4, 2, 3, 2, 1, 1, groups=2),
            ]
        ),
        x,
    )
    case(
        f"pools{n}",
        Layers(
            [
                layer("MaxPool#d", 2),
                layer("MaxPool#d", 3, 2, 1, ceil_mode=True, return_indices=True),
                layer("MaxPool#d", 2, 1, dilation=2),
                layer("AvgPool#d", 3, 2, 1, True),
                layer("AvgPool#d", 3, 2, 1, True, False),
                layer("AdaptiveAvgPool#d", 1),
                layer("AdaptiveAvgPool#d", 3),
                layer("AdaptiveMaxPool#d", 3),
                layer("AdaptiveMaxPool#d", 2, True),
            ]
        ),
        x,
        forms="export core trace" if n < 3 else "export trace",
    )
    case(
        f"norms{n}",
        Layers(
            [
                layer("InstanceNorm#d", 4),
                randomized(layer("BatchNorm#d", 4)),
                layer("BatchNorm#d", 4, track_running_stats=False),
                randomized(layer("InstanceNorm#d", 4, affine=True, track_running_stats=True)),
                randomized(nn.GroupNorm(2, 4)),
                randomized(nn.LayerNorm(x.shape[2:])),
                nn.LayerNorm(x.shape[-1], elementwise_affine=False),
                randomized(nn.RMSNorm(x.shape[-1])),
            ]
        ),
        x,
    )
    smooth = ("linear", "bilinear", "trilinear")[n - 1]
    case(
        f"resizes{n}",
        lambda x: (
            tuple(
                F.interpolate(x, mode=mode, **how)
                for mode in ("nearest", "nearest-exact", smooth)
                for how in ({"size": 5}, {"scale_factor": 2}, {"scale_factor": 1.7})
            )
            + (F.interpolate(x, scale_factor=1.7, mode=smooth, align_corners=True),)
        ),
        x,
    )

case(
    "images",
    lambda x, theta: (
        F.interpolate(x, 9, mode="bicubic"),
        F.interpolate(x, 3, mode="bilinear", antialias=True),
        F.interpolate(x, 3, mode="bicubic", antialias=True),
        F.avg_pool2d(x, 2, divisor_override=3),
        F.unfold(x, (2, 3), 2, 1, 2),
        F.fold(F.unfold(x, 2), (6, 8), 2),
        aten.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), [6, 8]),
        F.grid_sample(x, F.affine_grid(theta, [1, 2, 3, 3], False), align_corners=False),
        aten.grid_sampler_2d(x, theta.view(1, 3, 1, 2), 0, 1, True),
        aten.grid_sampler_3d(x[None], theta.view(1, 1, 1, 2, 3), 0, 0, True),
        aten._adaptive_avg_pool3d(x[None], [1, 2, 3]),
    ),
    R(1, 2, 6, 8),
    R(1, 2, 3) / 2,
)

for name, make in {
    "lstm": nn.LSTM,
    "gru": nn.GRU,
    "rnn": nn.RNN,
    "relu_rnn": lambda *a, **k: nn.RNN(*a, nonlinearity="relu", **k),
}.items():
    case(
        name, make(3, 4, 2, bidirectional=True, batch_first=True), R(2, 3, 3), forms="export trace"
    )
    case(name + "_plain", make(3, 4, bias=False), R(2, 2, 3))
for name, cell in {
    "lstm": nn.LSTMCell(3, 4),
    "gru": nn.GRUCell(3, 4),
    "rnn": nn.RNNCell(3, 4),
    "relu": nn.RNNCell(3, 4, False, "relu"),
}.items():
    case(
        name + "_cell",
        cell,
        R(2, 3),
        (R(2, 4), R(2, 4)) if name == "lstm" else R(2, 4),
        forms="export",
    )

attend = F.scaled_dot_product_attention
case(
    "attention",
    lambda q, k, v, m: (
        attend(q, k, v),
        attend(q, k, v, m),
        attend(q, k, v, m > -0.5),
        attend(q, k, v, is_causal=True, scale=0.3),
        attend(q[0], k[0], v[0]),
        attend(q[None], k[None], v[None], m),
        attend(q, k[:, :2], v[:, :2], enable_gqa=True),
    ),
    R(2, 4, 3, 8),
    R(2, 4, 5, 8),
    R(2, 4, 5, 6),
    R(3, 5),
)
case(
    "fake_quantize",
    lambda x: (
        torch.fake_quantize_per_tensor_affine(x, 0.1, 3, 0, 15),
        torch.fake_quantize_per_channel_affine(
            x, torch.tensor([0.1, 0.3]), torch.tensor([0, 2]).int(), 0, -8, 7
        ),
    ),
    R(2, 9),
    forms="trace",
)


def spectra(x):
    z = torch.fft.rfft(x, norm="ortho")
    frames = torch.stft(x, 8, 2, 6, torch.hann_window(6), normalized=True, return_complex=True)
    turned = (
        torch.view_as_complex(x.view(2, -1, 2)) * torch.polar(x[:, :8].abs(), x[:, 8:]) * x[0, :8]
    )
    return (
        z.real,
        z.imag,
        torch.fft.irfft(z),
        torch.fft.irfft(z, 12, norm="forward"),
        frames.reshape(-1).abs(),
        torch.view_as_real(turned),
        torch.complex(x, x.flip(1)).angle(),
    )


case("spectra", spectra, R(2, 16), forms="export trace")
