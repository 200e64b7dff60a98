"""Usage: wgpu_native.py FOLDER

Takes wgpu-native's library and headers from the `wgpu` package of its makers."""

import importlib.util
import pathlib
import shutil
import sys

resources = pathlib.Path(importlib.util.find_spec("wgpu").origin).parent / "resources"
folder = pathlib.Path(sys.argv[1])
folder.mkdir()
shutil.copy(resources / "libwgpu_native-release.so", folder / "libwgpu_native.so")
for header in ("webgpu.h", "wgpu.h"):
    shutil.copy(resources / header, folder)
