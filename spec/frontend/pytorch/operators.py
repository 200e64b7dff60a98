"""Every translated operator, as torch.export, its decomposition and a trace write it."""

import sys

import torch
import torch.nn.functional as F
import torchvision
from torch import nn

from saving import save

aten = torch.ops.aten
R = torch.randn


def case(name, function, *inputs, **options):
    save(sys.argv[1], name, function, inputs, **options)


def each(names, *args):
    return tuple(getattr(torch, name)(*args) for name in names.split())


def ints(low, high, *shape):
    return torch.randint(low, high, shape)


SPECIAL = torch.tensor([0.0, -1.5, 2.5, 0.5, float("inf"), -float("inf"), float("nan")])

case(
    "unary",
    lambda x: (
        each(
            """acos asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 log log10
    log1p log2 reciprocal rsqrt sin sinh sqrt tan square sigmoid tanh""",
            x,
        )
        + (x.add(1).acosh(),)
    ),
    torch.rand(2, 5) * 0.9 + 0.05,
)
case(
    "rounding",
    lambda x, i: (
        each("abs neg ceil floor round trunc isnan isinf isfinite", x)
        + (
            x[:6].sign(),
            x[:4].frac(),
            x.nan_to_num(1.0, 9.0, -9.0),
            x.nan_to_num(),
            i.sqrt(),
            i.floor(),
            i.isnan(),
            (x / 3).round(decimals=2),
        )
    ),
    SPECIAL,
    ints(0, 9, 4),
)
case(
    "binary",
    lambda a, b: (
        each(
            """add sub mul div true_divide maximum minimum max min remainder fmod
    floor_divide atan2 eq ne lt le gt ge rsub""",
            a,
            b,
        )
        + (
            a.add(b, alpha=2),
            2 - a,
            a.div(b, rounding_mode="trunc"),
            a.div(b, rounding_mode="floor"),
            a.abs() ** b,
            2**a,
            a**2,
            a**3,
            a.abs() ** -0.5,
            a.lerp(b, 0.3),
            torch.addcmul(a, a, b, value=2),
            torch.addcdiv(a, a, b, value=0.5),
        )
    ),
    R(3, 4),
    R(4),
)
case(
    "integers",
    lambda a, b: (
        each(
            """bitwise_and bitwise_or bitwise_xor remainder fmod floor_divide
    div logical_and logical_or logical_xor""",
            a,
            b,
        )
        + (
            a & b,
            a | 3,
            a ^ b,
            ~a,
            a << 2,
            a >> 1,
            a.bitwise_left_shift(b),
            a.bitwise_right_shift(b),
            a.div(b, rounding_mode="trunc"),
            a.logical_not(),
            a**2,
            ~(a > 0) & (b > 2),
            (a > 0) + (b > 2),
        )
    ),
    ints(-9, 9, 3, 4),
    ints(1, 5, 4),
)
case(
    "promotion",
    lambda x, i, d, u: (
        x + i,
        i * 0.5,
        x * d,
        i * d,
        u + 1,
        u + u.char(),
        (x > 0) * 2,
        (x > 0) * x,
        i.int() + i[0],
        x.half() + 1,
        torch.cat([x, i]),
        i > 1.5,
    ),
    R(4),
    ints(0, 4, 4),
    torch.tensor(1.5).double(),
    ints(0, 200, 4).byte(),
    forms="export core",
)
case(
    "choices",
    lambda a, b: (
        a.clamp(-0.5, 0.5),
        a.clip(max=0.1),
        a.clamp(b - 1, b),
        a.clamp_min(0),
        a.clamp_max(0),
        torch.where(a > 0, a, b),
        torch.where(a > 0, 1, 0),
        a.masked_fill(b > 0, -7),
    ),
    R(3, 4),
    R(4),
)
case(
    "activations",
    lambda x, w: (
        tuple(
            getattr(F, name)(x)
            for name in """relu relu6 hardtanh
    hardsigmoid hardswish mish selu silu gelu elu celu softplus logsigmoid hardshrink softshrink glu
    leaky_relu""".split()
        )
        + (
            F.gelu(x, approximate="tanh"),
            F.elu(x, 0.5),
            F.celu(x, 2.0),
            aten.elu(x, 0.5, 2.0, 0.3),
            F.softplus(x, 2, 1),
            F.threshold(x, 0.5, -2),
            F.prelu(x, w),
            F.prelu(x, w[:1]),
            x.softmax(1),
            x.log_softmax(-1),
            x.softmax(0, dtype=torch.float64),
            aten._safe_softmax(x, 1),
            F.dropout(x, training=False),
            F.dropout1d(x, training=False),
            F.alpha_dropout(x),
            F.feature_alpha_dropout(x),
            torch.native_dropout(x, 0.5, False)[0],
        )
    ),
    R(2, 3, 4) * 4,
    R(3),
)
case(
    "reductions",
    lambda x: (
        each("sum prod mean max min argmax argmin var std", x)
        + each(
            "sum prod mean amax amin argmax argmin var std logsumexp cumsum cumprod logcumsumexp",
            x,
            1,
        )
        + (
            *x.max(1),
            *x.min(-1, True),
            x.sum((0, 2), True),
            (x > 0).sum(),
            (x > 0).any(1),
            (x > -9).all(),
            x.var(False),
            x.std((1, 2), False, True),
            x.var(1, correction=2),
            *torch.var_mean(x, 0),
            *torch.std_mean(x, 2),
            x.relu().count_nonzero(1),
            x.diff(),
            x.diff(2, 1, prepend=x),
        )
    ),
    R(2, 3, 4),
)
case(
    "vector_norms",
    lambda x, y: (
        x.norm(),
        x.norm(1, 1),
        x.norm(3, (0, 1), True),
        aten.norm(x, 2, [1]),
        x.norm(float("inf"), 0),
        x.relu().norm(0, 0),
        aten.frobenius_norm(x, [0, 1]),
        F.normalize(x),
        torch.linalg.norm(x),
        torch.linalg.norm(x, 1, 1),
        F.cosine_similarity(x, y[:1]),
        torch.cdist(x, y),
    ),
    R(3, 4),
    R(5, 4),
)
case(
    "views",
    lambda x: (
        x.view(4, -1),
        x.reshape(-1),
        x.view_as(x.mT.contiguous()),
        x.flatten(1),
        x.reshape_as(x.mT),
        x.unflatten(2, (2, -1)),
        x[None, :, :1].squeeze(),
        x.squeeze(1),
        x[0].t(),
        x.permute(2, 0, 1),
        x.swapaxes(0, 1),
        x.movedim(0, 2),
        x[0].T,
        x[:, :1].expand(2, -1, 3, 4),
        x[0].expand_as(x),
        x[0].broadcast_to(2, 3, 4),
        x[:, -2:, ::3],
        x[-1, 1],
        x.narrow(2, -3, 2),
        *x.split(3, 2),
        *x.split([1, 2], 1),
        *x.chunk(3, 2),
        *x.tensor_split(3, 2),
        *x.tensor_split([1, 3], 2),
        *x.unbind(1),
        x.unfold(1, 2, 1),
        x.diagonal(1, 1, 2),
        x.diagonal(-1, 2, 0),
        x.detach(),
        x.as_strided((3, 3), (2, 5), 1),
        aten.alias(x),
        aten._unsafe_view(x, [24]),
        x.resolve_conj(),
        x.resolve_neg(),
        *x.unsafe_chunk(2),
        *x.unsafe_split(1),
    ),
    R(2, 3, 4),
)


def in_place(x):
    y = x.clone()
    row, flat, turned = y[0], y.view(-1), y.transpose(0, 2)
    row += 1
    y[:, 1:, ::2] *= 2
    turned[1].relu_()
    y.chunk(2, 2)[1].sub_(3)
    y.unbind(1)[0].div_(2)
    y[1, -1] = 5
    y.diagonal(0, 1, 2).neg_()
    y.permute(1, 0, 2).contiguous().zero_()
    z = (x * 2).transpose_(0, 1).unsqueeze_(0)
    z[z > 1] = 0
    z[0, 0].fill_(4).clamp_(max=3)
    F.elu(F.hardtanh(F.threshold(z, -2, 0.5, True), inplace=True), inplace=True)
    return y, row, flat, turned, z, F.dropout(z + 1, 0.5, False, True)


case("in_place", in_place, R(2, 3, 4))
case(
    "joins",
    lambda x, n: (
        torch.cat([x, x * 2], 1),
        torch.concat([x, x.new_zeros(0)]),
        torch.stack([x, -x], -1),
        torch.hstack([x, x]),
        torch.vstack([x[0], x[1]]),
        x.repeat(2, 1, 2),
        x.tile(2),
        x.repeat_interleave(2, 1),
        x.repeat_interleave(2),
        x.flip(0, 1),
        x.roll(1),
        x.roll((1, -1), (0, 1)),
        x.triu(),
        x.tril(-1),
        *torch.meshgrid(x[0], x[1, :2], indexing="xy"),
        *torch.broadcast_tensors(x, x[0]),
    ),
    R(3, 4),
    ints(0, 3, 3),
)
case(
    "pads",
    lambda x: (
        tuple(
            F.pad(part, (1, 2, 2, 0, 1, 1)[: 2 * count], mode)
            for mode in ("constant", "reflect", "replicate", "circular")
            for count, part in ((1, x[0, 0]), (2, x[0]), (3, x))
        )
        + (
            F.pad(x, (-1, 2), value=3.0),
            aten.constant_pad_nd(x, [1, 1]),
            aten.reflection_pad1d(x[0, 0], [1, 2]),
            aten.reflection_pad2d(x[0], [1, 2, 0, 1]),
            aten.reflection_pad3d(x, [1] * 6),
            aten.replication_pad1d(x[0, 0], [1, 2]),
            aten.replication_pad2d(x[0], [1, 2, 0, 1]),
            aten.replication_pad3d(x, [1] * 6),
        )
    ),
    R(1, 2, 3, 4, 5),
)
case(
    "shuffles",
    lambda x: (F.pixel_shuffle(x, 2), F.pixel_unshuffle(x[0], 2), F.channel_shuffle(x, 2)),
    R(2, 8, 2, 4),
)
case(
    "indexing",
    lambda x, i, j: (
        x[i],
        x[:, i],
        x[i, :, j],
        x[:, i, j],
        x[i[:, None], i],
        x.index_select(2, j),
        x.take(j),
        F.embedding(i, x[0]),
        x.gather(1, i.view(1, 3, 1)),
        x.take_along_dim(j.view(1, 1, 3), 2),
        F.one_hot(j, 5),
        aten._unsafe_index(x, [i]),
    ),
    R(3, 3, 4),
    torch.tensor([2, 0, 1]),
    torch.tensor([3, 1, 1]),
)
case(
    "scatters",
    lambda x, i, j: (
        x.index_put((i, i), x[0]),
        aten.index_put(x, [None, i, j], x[..., 0], True),
        aten.index_put(x, [i, None, j], x[..., 0]),
        x.index_copy(1, i, -x),
        x.index_fill(2, j, 5),
        x.index_add(2, j, x[..., :3], alpha=2),
        x.scatter(1, i.view(1, 3, 1), -x),
        x.scatter(1, i.view(1, 3, 1), 2.0),
        x.scatter_add(2, j.view(1, 1, 3), x),
        *[
            x.scatter_reduce(2, j.view(1, 1, 3), -x, how, include_self=own)
            for how in ("sum", "prod", "mean", "amax", "amin")
            for own in (True, False)
        ],
        x.slice_scatter(-x[:, :2], 1, 0, 3, 2),
        x.select_scatter(x[0], 1, -1),
        x.masked_scatter(x > 0, -x),
    ),
    R(3, 3, 4),
    torch.tensor([2, 0, 1]),
    torch.tensor([3, 1, 1]),
)
case(
    "data_sizes",
    lambda x, n: (
        x.nonzero(),
        x.argwhere(),
        *torch.where(x > 0),
        x[x > 0],
        x[:, x[0] > 0],
        x.masked_select(x < 0),
        *x.nonzero(as_tuple=True),
        x.repeat_interleave(n, 0),
        torch.repeat_interleave(n),
    ),
    R(3, 4).round(),
    torch.tensor([2, 0, 3]),
)
case(
    "unique",
    lambda x: (*x.unique(return_inverse=True, return_counts=True), F.one_hot(x)),
    ints(0, 5, 2, 4),
    forms="trace",
)
case(
    "bags",
    lambda w, i, o: (
        tuple(F.embedding_bag(i, w, o, mode=mode) for mode in ("sum", "mean", "max"))
        + (
            F.embedding_bag(i, w, o, mode="sum", per_sample_weights=w[:, 0]),
            aten._embedding_bag(w, i, o)[0],
        )
    ),
    R(6, 3),
    ints(0, 6, 6),
    torch.tensor([0, 2, 2, 3]),
)
case(
    "searches",
    lambda x, b: (
        *x.topk(2),
        *x.topk(2, 0, False),
        *x.sort(),
        *x.sort(dim=0, descending=True, stable=True),
        x.argsort(),
        torch.bucketize(x.round(), b),
        torch.searchsorted(b, x.round(), right=True),
        torch.isin(x.round(), b),
    ),
    R(3, 5),
    torch.tensor([-1.0, 0.0, 2.0]),
)
BOXES = torch.rand(12, 2) * 4
case(
    "detection",
    lambda x, boxes, scores: (
        torchvision.ops.nms(boxes, scores, 0.3),
        torch.ops.torchvision.roi_align(x, F.pad(boxes, (1, 0)), 1.0, 2, 3, 2, True),
    ),
    R(1, 2, 8, 8),
    torch.cat([BOXES, BOXES + 3], 1),
    R(12),
    forms="export trace",
)
case(
    "creation",
    lambda x: (
        torch.zeros(2, 3) + x,
        torch.ones(3, dtype=torch.int32),
        torch.full((2,), 7),
        torch.full((2,), 0.5),
        torch.zeros_like(x),
        torch.ones_like(x),
        torch.full_like(x, 3),
        x.new_zeros(2),
        x.new_ones(2),
        x.new_full((2,), 4),
        x.new_empty(2).fill_(1),
        torch.empty(2).zero_(),
        torch.empty_like(x).copy_(x[0]),
        torch.arange(5),
        torch.arange(1, 2, 0.25),
        torch.empty_strided((2,), (1,)).fill_(2),
        torch.linspace(-1, 1, 5),
        torch.eye(2, 3),
        torch.scalar_tensor(2),
        x.long(),
        x.to(torch.float64),
        x.type_as(x > 0),
        x.to("cpu", torch.int8),
        torch.tensor([1.0, 2.0]),
        torch.rand(3) < 2,
        torch.rand_like(x) >= 0,
        torch.randn(3).isfinite(),
        torch.randn_like(x).isfinite(),
    ),
    R(2, 3) * 3,
)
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
case(
    "synonyms",
    lambda a, b: (
        each(
            "multiply divide subtract not_equal less less_equal greater greater_equal logaddexp",
            a,
            b,
        )
        + (
            torch.concatenate([a, a]),
            a.relu().xlogy(b.abs()),
            a.sigmoid().logit(0.2),
            aten._index_put_impl_(a.clone(), [a > 0], b[0]),
        )
    ),
    R(3, 4),
    R(4),
    forms="export",
)
case(
    "samples",
    lambda p: (torch.randint(3, 4, (5,)), p.multinomial(1), p[0].multinomial(3, True)),
    torch.eye(3),
    forms="export",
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
