"""Elementwise operators and reductions."""

import torch
import torch.nn.functional as F

from saving import case, each, ints

aten = torch.ops.aten
R = torch.randn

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
