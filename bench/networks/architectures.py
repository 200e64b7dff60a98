"""Export a known architecture with random weights: architectures.py mobilenet_v2 out.onnx"""

import sys

import timm
import torch
import torchvision
import transformers
from torch import nn


def convolution(inputs, outputs, taps=3, stride=1, activation=nn.ReLU):
    layer = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation())


class UNet(nn.Module):
    def __init__(self, inputs=3, width=16, depth=4):
        super().__init__()
        self.down = nn.Sequential(convolution(inputs, width), convolution(width, width))
        self.inner = UNet(width, 2 * width, depth - 1) if depth else None
        if depth:
            self.widen = nn.ConvTranspose2d(2 * width, width, 2, 2)
            self.up = nn.Sequential(convolution(2 * width, width), convolution(width, width))

    def forward(self, x):
        x = self.down(x)
        if self.inner is None:
            return x
        below = self.widen(self.inner(nn.functional.max_pool2d(x, 2)))
        return self.up(torch.cat([x, below], 1))


class CrossStage(nn.Module):
    """Half of the channels go through residual blocks, and every block's result is kept."""

    def __init__(self, inputs, outputs, blocks=1):
        super().__init__()
        half = outputs // 2
        self.enter = convolution(inputs, outputs, 1, activation=nn.SiLU)
        self.blocks = nn.ModuleList(
            nn.Sequential(*(convolution(half, half, activation=nn.SiLU) for _ in range(2)))
            for _ in range(blocks)
        )
        self.leave = convolution((2 + blocks) * half, outputs, 1, activation=nn.SiLU)

    def forward(self, x):
        parts = list(self.enter(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class Yolo(nn.Module):
    """A one-stage detector in the manner of the nano YOLOs: a backbone, a pyramid, three heads."""

    def __init__(self):
        super().__init__()
        widths = (16, 32, 64, 128, 256)
        self.stem = convolution(3, widths[0], stride=2, activation=nn.SiLU)
        self.stages = nn.ModuleList(
            nn.Sequential(convolution(a, b, stride=2, activation=nn.SiLU), CrossStage(b, b, blocks))
            for a, b, blocks in zip(widths, widths[1:], (1, 2, 2, 1))
        )
        self.pooled = convolution(4 * 256, 256, 1, activation=nn.SiLU)
        self.merges = nn.ModuleList([CrossStage(256 + 128, 128), CrossStage(128 + 64, 64)])
        self.heads = nn.ModuleList(
            nn.Sequential(convolution(width, 80, activation=nn.SiLU), nn.Conv2d(80, 84, 1))
            for width in (256, 128, 64)
        )

    def forward(self, x):
        features = [self.stem(x)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        pools = [features.pop()]
        for _ in range(3):
            pools.append(nn.functional.max_pool2d(pools[-1], 5, 1, 2))
        levels = [self.pooled(torch.cat(pools, 1))]
        for merge in self.merges:
            wider = nn.functional.interpolate(levels[-1], scale_factor=2)
            levels.append(merge(torch.cat([wider, features.pop()], 1)))
        found = torch.cat([head(level).flatten(2) for head, level in zip(self.heads, levels)], 2)
        return torch.cat([found[:, :4], found[:, 4:].sigmoid()], 1)


class First(nn.Module):
    """The first of a model's outputs."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return next(iter(self.model(x).values()))


def whisper_encoder():
    return First(transformers.WhisperModel(transformers.WhisperConfig()).encoder)


def wav2vec2():
    sizes = {"hidden_size": 256, "num_attention_heads": 4, "intermediate_size": 1024}
    config = transformers.Wav2Vec2Config(num_hidden_layers=4, conv_dim=(256,) * 7, **sizes)
    return First(transformers.Wav2Vec2Model(config))


def lraspp():
    return First(torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None))


def from_timm(name, side=224):
    return lambda: timm.create_model(name), (1, 3, side, side)


ARCHITECTURES = {
    "mobilenet_v2": from_timm("mobilenetv2_100"),
    "mobilenet_v3": from_timm("mobilenetv3_small_100"),
    "efficientnet_b0": from_timm("efficientnet_b0"),
    "convnext_atto": from_timm("convnext_atto"),
    "regnet_y": from_timm("regnety_004"),
    "inception_v3": from_timm("inception_v3", 299),
    "mobilevit": from_timm("mobilevit_xxs", 256),
    "swin_tiny": from_timm("swin_tiny_patch4_window7_224"),
    "unet": (UNet, (1, 3, 256, 256)),
    "yolo": (Yolo, (1, 3, 320, 320)),
    "lraspp": (lraspp, (1, 3, 256, 256)),
    "whisper_encoder": (whisper_encoder, (1, 80, 3000)),
    "wav2vec2": (wav2vec2, (1, 32000)),
}

name, path = sys.argv[1:]
create, shape = ARCHITECTURES[name]
torch.manual_seed(1)
model, example = create(), torch.randn(shape)
# Fresh norms let activations fade to nothing, and fresh biases and scales fold away.
with torch.no_grad():
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))
    for module in model.eval().modules():
        if isinstance(module, nn.BatchNorm2d):
            module.train().momentum = 1.0
    model(torch.randn(2, *shape[1:]))
torch.onnx.export(model.eval(), (example,), path, input_names=["input"], external_data=False)
