"""Installs NumPy and tvm_ffi in the folder that is named, for ffi.py."""

import subprocess
import sys

command = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary", ":all:"]
subprocess.run([*command, "--target", sys.argv[1], "numpy", "apache-tvm-ffi==0.1.14"], check=True)
