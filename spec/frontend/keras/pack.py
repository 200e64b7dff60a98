"""Packs some conformance cases as the fixtures of `make test`.

    python pack.py spec/frontend/keras/fixtures.zip FOLDER_OF_CASES...

The folders are those that `make conformance` leaves in ~/.cache/tvm/conformance.
"""

import pathlib
import sys
import zipfile

CHOSEN = """
    keras1.h5 keras2_nested.h5 keras3_nested.keras keras2_depthwise1.h5 keras2_GRU_stateful.h5
    keras2_masking.keras keras3_attention_residual.keras keras3_ops_reductions.keras
    keras3_lambda.keras compressed external_link external_data virtual_data cycle weights_only
    checkpoint custom.h5 custom.keras subclassed.keras keras3_LSTM.saved
    branches_v1 loops_v1 loops_v2 arrays_v1 slices constants saved_serving_default
""".split()

with zipfile.ZipFile(sys.argv[1], "w") as archive:
    for name in CHOSEN:
        (case,) = [path for folder in sys.argv[2:] if (path := pathlib.Path(folder, name)).exists()]
        for file in sorted(case.rglob("*")):
            if file.is_file():
                entry = zipfile.ZipInfo(str(file.relative_to(case.parent)))
                archive.writestr(entry, file.read_bytes(), zipfile.ZIP_DEFLATED, 9)
