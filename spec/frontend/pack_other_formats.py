"""Packs some conformance cases as the fixtures of `make test`.

    python pack_other_formats.py spec/frontend/other_formats.zip DARKNET MXNET CORE_ML CORE_ML

The folders are those that `make conformance` leaves in ~/.cache/tvm/conformance.
"""

import pathlib
import sys
import zipfile

CHOSEN = [
    ("darknet", "network yolo region rnn"),
    ("mxnet", "network foreach quantized_conv scalar"),
    ("coreml", "network"),
    ("coreml", "classifier control custom quantized program trees"),
]

with zipfile.ZipFile(sys.argv[1], "w") as archive:
    for (prefix, names), folder in zip(CHOSEN, sys.argv[2:], strict=True):
        for name in names.split():
            for file in sorted(pathlib.Path(folder, name).iterdir()):
                entry = zipfile.ZipInfo(f"{prefix}_{name}/{file.name}")
                archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED, 9)
