"""Fetch or export a transformer from Hugging Face: transformer.py minilm minilm.onnx"""

import shutil
import sys

import huggingface_hub
import torch
import transformers


def minilm(path):
    """As it is published, with an open batch and length."""
    published = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(published, path)


def vit(path):
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    torch.onnx.export(
        model.eval(),
        (torch.zeros(1, 3, 224, 224),),
        path,
        input_names=["input"],
        output_names=["logits"],
        external_data=False,
    )


class NextToken(torch.nn.Module):
    """One step of decoding, with each layer's past and present keys and values as plain tensors."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, token, past):
        pairs = tuple(zip(past[0::2], past[1::2]))
        result = self.model(token, past_key_values=pairs, use_cache=True)
        return result.logits, *(tensor for pair in result.past_key_values for tensor in pair)


def distilgpt2(path):
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    heads, width = model.config.n_head, model.config.n_embd
    names = [f"{layer}.{kind}" for layer in range(model.config.n_layer) for kind in ("key", "value")]
    length = torch.export.Dim("past", max=model.config.n_positions - 1)
    torch.onnx.export(
        NextToken(model).eval(),
        (torch.tensor([[1]]), [torch.zeros(1, heads, 5, width // heads) for _ in names]),
        path,
        input_names=["token", *(f"past.{name}" for name in names)],
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamic_shapes=(None, [{2: length} for _ in names]),
        external_data=False,
    )


name, path = sys.argv[1:]
{"minilm": minilm, "vit": vit, "distilgpt2": distilgpt2}[name](path)
