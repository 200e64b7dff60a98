"""Whole networks of torchvision, timm, Hugging Face and PyTorch itself, with random weights."""

import functools
import sys

import timm
import torch
import torchvision
import transformers
from torch import nn
from torch.export import Dim

import saving

R = torch.randn
ALL = "export core trace script"
save = functools.partial(saving.save, sys.argv[1])


def calibrated(network, size):
    """With the statistics of its own activations, so that those neither vanish nor grow."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    network.train()(R(8, 3, size, size))
    return network


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(50, 16), nn.Linear(48, 5)
        self.lstm = nn.LSTM(16, 24, 2, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        return self.head(self.lstm(self.embedding(tokens))[0]).log_softmax(-1)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.places = nn.Embedding(50, 32), nn.Parameter(R(64, 32))
        self.layers = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 2
        )

    def forward(self, tokens):
        return self.layers(self.embedding(tokens) + self.places[: tokens.size(1)])


models = torchvision.models
TOKENS = [(torch.randint(50, shape),) for shape in ((2, 7), (3, 12))]
save("resnet18", calibrated(models.resnet18(num_classes=10), 64), (R(1, 3, 64, 64),), forms=ALL)
save(
    "mobilenet_v3",
    calibrated(models.mobilenet_v3_small(num_classes=10), 64),
    (R(1, 3, 64, 64),),
    forms="export script",
)
save("lstm", Tagger(), TOKENS[0], forms=ALL)
save("encoder", Encoder(), TOKENS[0], forms=ALL)
save(
    "encoder_open",
    Encoder(),
    *TOKENS,
    forms="export core",
    dynamic=({0: Dim("batch"), 1: Dim("length", max=64)},),
)
save(
    "encoder_open",
    Encoder(),
    *TOKENS,
    forms="script",
    shapes={"tokens": ["batch", "length"]},
    dtypes={"tokens": "int64"},
)
save(
    "transformer",
    nn.Transformer(16, 2, 1, 1, 32),
    (R(5, 2, 16), R(3, 2, 16)),
    forms="export script",
)
save(
    "vit",
    timm.create_model("vit_tiny_patch16_224", img_size=32, depth=2),
    (R(1, 3, 32, 32),),
    forms=ALL,
)
save(
    "convnext",
    timm.create_model("convnext_atto", depths=(1, 1, 1, 1)),
    (R(1, 3, 32, 32),),
    forms="export script",
)
save(
    "swin",
    models.SwinTransformer([2, 2], 16, [2, 2], [2, 2], [4, 4], num_classes=5),
    (R(1, 3, 20, 20),),
    forms=ALL,
)


class Hidden(nn.Module):
    """The last hidden states of one of Hugging Face's models."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens, mask):
        return self.model(input_ids=tokens, attention_mask=mask)[0]


SIZES = dict(
    vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, use_cache=False
)
MASKED = [
    (tokens, (torch.arange(tokens.size(1)) < 5).long().expand_as(tokens).contiguous())
    for (tokens,) in TOKENS
]
OPEN = {0: Dim.AUTO, 1: Dim.AUTO}
for name, model in {
    "bert": transformers.BertModel(transformers.BertConfig(**SIZES, intermediate_size=32)),
    "gpt2": transformers.GPT2Model(transformers.GPT2Config(**SIZES)),
    "llama": transformers.LlamaModel(
        transformers.LlamaConfig(**SIZES, intermediate_size=32, num_key_value_heads=1)
    ),
}.items():
    save(name, Hidden(model), *MASKED, forms="export trace", dynamic=(OPEN, OPEN))
