-- Print the seconds that a small kernel takes from its te expressions to something callable:
--
--   lua5.4 bench/build_once.lua add|matmul first|later
--
-- The first build of a process also loads LLVM, the compiler and its Lua modules.

local native = require("tvm.native")

local kernels = {}

function kernels.add(te, size)
  local A, B = te.placeholder({ size * size }), te.placeholder({ size * size })
  return { A, B, te.compute(A.shape, function(i) return A(i) + B(i) end) }
end

function kernels.matmul(te, size)
  local A, B = te.placeholder({ size, size }), te.placeholder({ size, size })
  local r = te.reduce_axis({ 0, size })
  local function product(i, j) return te.sum(A(i, r) * B(r, j), { axis = r }) end
  return { A, B, te.compute(A.shape, product) }
end

local function build(size)
  local tvm = require("tvm")
  tvm.build(kernels[arg[1]](tvm.te, size))
end

if arg[2] == "later" then build(32) end
local start = native.seconds()
build(64)
print(native.seconds() - start)
