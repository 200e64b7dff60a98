"""Usage: other_formats.py FOLDER. A random Darknet-19, for Darknet, MXNet and Core ML."""

import json
import os
import struct
import sys

import coremltools as ct
import torch
from torch import nn
from torch.jit._trace import trace

SIDE, EPSILON, SLOPE = 224, 1e-6, 0.1
# Between pools: the channels of the 3x3 layers, and how many 1x1 layers part them.
STAGES = [(32, 0), (64, 0), (128, 1), (256, 1), (512, 2), (1024, 2)]


def layers():
    inputs = 3
    for channels, narrow in STAGES:
        if inputs > 3:
            yield nn.MaxPool2d(2)
        for outputs, size in [(channels, 3)] + [(channels // 2, 1), (channels, 3)] * narrow:
            conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
            norm = nn.BatchNorm2d(outputs, EPSILON, momentum=1.0)
            yield nn.Sequential(conv, norm, nn.LeakyReLU(SLOPE))
            inputs = outputs


def array(tensor):
    return tensor.detach().numpy()


def save_darknet(path, body, head):
    text, weights = f"[net]\nwidth={SIDE}\nheight={SIDE}\nchannels=3\n", []
    for layer in body:
        if isinstance(layer, nn.MaxPool2d):
            text += "[maxpool]\nsize=2\nstride=2\npadding=0\n"
            continue
        conv, norm, _ = layer
        text += f"[convolutional]\nfilters={conv.out_channels}\nsize={conv.kernel_size[0]}\n"
        text += "pad=1\nbatch_normalize=1\nactivation=leaky\n"
        weights += [norm.bias, norm.weight, norm.running_mean, norm.running_var, conv.weight]
    with open(path + ".cfg", "w") as file:
        file.write(f"{text}[avgpool]\n[connected]\noutput={head.out_features}\nactivation=linear\n")
    with open(path + ".weights", "wb") as file:
        file.write(struct.pack("<iiiq", 0, 2, 0, 0))
        file.writelines(array(tensor).tobytes() for tensor in weights + [head.bias, head.weight])


def save_params(path, weights):
    with open(path, "wb") as file:
        file.write(struct.pack("<qqq", 0x112, 0, len(weights)))
        for data in weights.values():
            header = f"<Iii{data.ndim}qiii"
            file.write(struct.pack(header, 0xF993FAC9, 0, data.ndim, *data.shape, 1, 0, 0))
            file.write(data.tobytes())
        file.write(struct.pack("<q", len(weights)))
        file.writelines(struct.pack("<q", len(name)) + name.encode() for name in weights)


def save_mxnet(path, body, head):
    nodes, weights = [{"op": "null", "name": "data", "inputs": []}], {}

    def add(op, *tensors, **attributes):
        first = len(nodes) - 1
        for tensor in tensors:
            weights[f"arg:w{len(nodes)}"] = array(tensor)
            nodes.append({"op": "null", "name": f"w{len(nodes)}", "inputs": []})
        inputs = [[number, 0, 0] for number in range(first, len(nodes))]
        texts = {key: str(value) for key, value in attributes.items()}
        nodes.append({"op": op, "name": f"layer{len(nodes)}", "attrs": texts, "inputs": inputs})

    for layer in body:
        if isinstance(layer, nn.MaxPool2d):
            add("Pooling", kernel=(2, 2), stride=(2, 2))
            continue
        conv, norm, _ = layer
        window = {"kernel": conv.kernel_size, "pad": conv.padding}
        add("Convolution", conv.weight, num_filter=conv.out_channels, no_bias=True, **window)
        moments = norm.running_mean, norm.running_var
        add("BatchNorm", norm.weight, norm.bias, *moments, eps=EPSILON, fix_gamma=False)
        add("LeakyReLU", slope=SLOPE)
    add("Pooling", global_pool=True, pool_type="avg")
    add("FullyConnected", head.weight, head.bias, num_hidden=head.out_features)
    with open(path + "-symbol.json", "w") as file:
        json.dump({"nodes": nodes, "heads": [[len(nodes) - 1, 0, 0]]}, file)
    save_params(path + "-0000.params", weights)


torch.manual_seed(0)
body, head = list(layers()), nn.Linear(1024, 1000)
network = nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)
path, example = os.path.join(sys.argv[1], "darknet19"), torch.randn(1, 3, SIDE, SIDE)
os.makedirs(sys.argv[1], exist_ok=True)
with torch.no_grad():
    # Statistics of its own activations keep those from vanishing.
    network.train()(example)
network.eval()
save_darknet(path, body, head)
save_mxnet(path, body, head)
traced, inputs = trace(network, example, check_trace=False), [ct.TensorType("data", example.shape)]
ct.convert(traced, inputs=inputs, convert_to="neuralnetwork").save(path + ".mlmodel")
torch.onnx.export(network, (example,), path + ".onnx", external_data=False, verbose=False)
