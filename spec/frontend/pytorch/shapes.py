"""Views, changes in place, indexing, and operators that make tensors."""

import torch
import torch.nn.functional as F
import torchvision

from saving import case, ints

aten = torch.ops.aten
R = torch.randn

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
