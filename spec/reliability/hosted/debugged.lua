-- A formula's mistakes are caught under a debugger's hook, which is there again afterwards.

local te = require("tvm.te")

host.count_lines()
local succeeded, message = pcall(te.compute, { 2 }, function(i) return i == 0 and 1 or 2 end)
assert(not succeeded and message:find(":eq(0)", 1, true), "the mistake was not caught")
assert(debug.gethook() == "external hook")
assert(host.count_lines() > 0)
