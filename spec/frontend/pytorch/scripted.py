"""Modules with control flow, state and Python's own values, for programs.py and fixtures.py."""

import math
from typing import Dict, List, NamedTuple, Optional, Tuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Branches(nn.Module):
    def forward(self, x):
        y = x.clone()
        if bool(x.sum() > 4):
            return x * 10, 0
        if float(x[0]) > 0:
            y[1:] += 1
            count = 1
        else:
            y = torch.cat([y, y])
            count = int(x[1]) + 2
        return y, count


class Loops(nn.Module):
    def forward(self, x):
        steps, y = 0, x.abs() + 1
        while bool(y.sum() < 100):
            y = y * 2
            steps += 1
            if steps > 3:
                break
        rows: List[Tensor] = []
        out = torch.zeros(5, x.size(0))
        for i in range(steps):
            rows.append(y + i)
            out[i] = rows[-1]
        return y, steps, torch.stack(rows), torch.cat(rows), out, len(rows)


class LongLoop(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(2, 3)

    def forward(self, x):
        h = torch.zeros(1, 3)
        outputs: List[Tensor] = []
        for step in range(x.size(0)):
            h = self.cell(x[step], h)
            outputs.append(h)
        return torch.stack(outputs, 1)


class Raises(nn.Module):
    def forward(self, x):
        if bool(x[0] > 0):
            assert bool(x[1] > 0), "the second is negative"
            x = x + 1
        return x


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.tensor([1.0, 2.0, 3.0]))
        self.register_buffer("last", torch.zeros(3))

    def forward(self, x):
        self.total[1:] += x[1:]
        change = x - self.last
        self.last.copy_(x)
        return self.total * 1, change


class Lazy(nn.Module):
    """Its first call differs from the later ones."""

    mean: Optional[Tensor]

    def __init__(self):
        super().__init__()
        self.mean, self.calls = None, 0

    def forward(self, x):
        mean = self.mean
        mean = x if mean is None else 0.5 * mean + 0.5 * x
        self.mean = mean
        self.calls += 1
        return mean + self.calls


class History(nn.Module):
    def __init__(self):
        super().__init__()
        self.past = torch.zeros(0, 3)

    def forward(self, x):
        self.past = torch.cat([self.past, x[None]])
        return self.past.mean(0)


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


class Structures(nn.Module):
    def forward(
        self,
        x,
        state: Tuple[Tensor, Tensor],
        gain: float,
        count: int,
        mask: Optional[Tensor] = None,
    ):
        pair = Pair(state[0] * gain, state[1][:count])
        if mask is not None:
            x = x * mask
        return {"sum": x + pair.low, "head": pair.high}


class Python(nn.Module):
    def forward(self, x):
        n, sizes = x.size(0), list(x.shape) + [2] * 2
        sizes.insert(0, 7)
        sizes.extend([5, 6])
        sizes.reverse()
        sizes[1] = sizes.pop() + sizes.index(2)
        table: Dict[str, int] = {"a": 1}
        table["b{}".format(n)] = n
        table.update({"c": 4})
        del table["a"]
        whole = [
            n // 2,
            -n % 3,
            max(sizes),
            min(n, 2),
            sum(sizes[1::2]),
            abs(-n),
            math.ceil(n / 2),
            math.floor(-n / 2),
            n << 1,
            n & 1,
            len(table),
            table.get("z", 9),
            table["b3"],
            sum(table.values()),
            int(7 in sizes),
            x.dim(),
            x.numel(),
            int(isinstance(x, Tensor)),
            int(x.is_floating_point()),
            int(x.is_quantized),
            int(x.is_contiguous()),
            int(torch.equal(x, x)),
        ]
        listed: List[int] = x.long().tolist()
        real = [math.sqrt(n), n**0.5, math.log(n), float(x[0].item()), round(2.5), len(x) / 2]
        with torch.no_grad():
            y = F.interpolate(x[None, None], scale_factor=2.0)
        whole.append(int(x[0].is_nonzero()))
        y = y + torch.full([1], x[1]) + x.clone().requires_grad_(False)[0]
        return (
            torch.tensor(whole + sizes + listed),
            torch.tensor(real),
            y,
            torch.as_tensor(x).cpu().data,
        )


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(2, 3, bidirectional=True, batch_first=True)

    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
        outputs, (h, _) = self.lstm(packed)
        return nn.utils.rnn.pad_packed_sequence(outputs, True)[0], h


class Conditional(nn.Module):
    """The control flow of torch.export."""

    def forward(self, x):
        y = torch.cond(x.sum() > 0, lambda x: x.sin() + 2, lambda x: x.cos() + 3, (x,))
        steps, y = torch.while_loop(
            lambda i, y: y.sum() < 50, lambda i, y: (i + 1, y * 2), (torch.tensor(0), y)
        )
        with torch.enable_grad():
            count = steps.item()
        torch._check(count >= 0)
        return {"y": y, "ones": torch.ones(count), "half": x.reshape(x.shape[0] * 2, -1)[1:]}


class Quantizable(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter, self.leave = (
            torch.ao.quantization.QuantStub(),
            torch.ao.quantization.DeQuantStub(),
        )
        self.conv, self.relu, self.linear = (
            nn.Conv2d(2, 4, 3, padding=1),
            nn.ReLU(),
            nn.Linear(16, 3),
        )

    def forward(self, x):
        return self.leave(
            self.linear(F.max_pool2d(self.relu(self.conv(self.enter(x))), 2).flatten(1))
        )


def quantized(module, example):
    module.eval().qconfig = torch.ao.quantization.get_default_qconfig("x86")
    module = torch.ao.quantization.prepare(
        torch.ao.quantization.fuse_modules(module, ["conv", "relu"])
    )
    module(example)
    return torch.ao.quantization.convert(module)
