-- The version of this library, as `tvm.version` and `tvm --version` give it.

return "0.1.0-dev"
