"""Silero's voice detector as it is published, over a run of chunks at each of its rates."""

import shutil
import sys
import wave

import numpy
import torch
from torch.jit._serialization import load

from conformance import Case

MODEL = "../shared/models/pytorch/silero_vad/model.pt"

with wave.open("../shared/models/samples/yes.wav") as file:
    sound = numpy.frombuffer(file.readframes(16000), "<i2").astype("float32") / 32768

for rate, length, batch in ((16000, 512, 1), (8000, 256, 2)):
    case, model = Case(sys.argv[1], f"silero_{rate}"), load(MODEL)
    shutil.copyfile(MODEL, case.path("model.pt"))
    samples = numpy.stack([sound, sound[::-1]])[:batch, :: 16000 // rate]
    for start in range(0, samples.shape[1] - length, length):
        chunk = samples[:, start : start + length].copy()
        case.add_run([chunk, rate], [model(torch.from_numpy(chunk), rate).detach()])
    case.finish("model.pt")
