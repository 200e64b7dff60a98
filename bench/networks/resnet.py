"""Export a pretrained timm classifier to ONNX: resnet.py resnet50.a1_in1k resnet50.onnx"""

import sys

import timm
import torch

name, path = sys.argv[1:]
torch.onnx.export(
    timm.create_model(name, pretrained=True).eval(),
    (torch.zeros(1, 3, 224, 224),),
    path,
    input_names=["input"],
    output_names=["logits"],
    external_data=False,
)
