-- The runtime alone has a second module for GPUs. In the full package the one runtime has them.

return require("tvm.runtime")
