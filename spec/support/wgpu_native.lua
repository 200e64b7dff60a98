-- Prints the folder that has the library and headers of wgpu-native 29, which it fetches once.

local python_cache = require("spec.support.python_cache")

print((assert(python_cache("wgpu-0.32.0", "spec/support/wgpu_native.py", "wgpu==0.32.0"))))
