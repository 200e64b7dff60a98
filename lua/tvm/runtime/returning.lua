-- A script's kernel that returns numbers. Its last params are tensors of one element for them.

local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")

local unpack = require("tvm.runtime.lists").unpack

---@class tvm.Results
---@field count integer Of those tensors.
---@field list { value: integer?, when: integer?, absent: any }[] Positions among them.

---A kernel that passes the tensors for the results itself, and returns what they then hold.
---@param kernel tvm.Kernel
---@param results tvm.Results
---@return tvm.Kernel
return function(kernel, results)
  local count, held, arguments = #kernel.params - results.count, {}, {}
  for i = 1, results.count do
    held[i] = nd.zeros({}, { dtype = kernel.params[count + i].dtype })
    arguments[count + i] = held[i]
  end
  local function results_from(position)
    local result = results.list[position]
    if not result then return end
    local is_there = result.value and (not result.when or held[result.when]:item())
    if not is_there then return result.absent, results_from(position + 1) end
    return held[result.value]:item(), results_from(position + 1)
  end
  local function call(_, ...)
    if select("#", ...) ~= count then
      errors.raise("%s: expected %d arguments, got %d", kernel.name, count, select("#", ...))
    end
    for i = 1, count do arguments[i] = select(i, ...) end
    kernel(unpack(arguments, 1, count + #held))
    for i = 1, count do arguments[i] = false end
    return results_from(1)
  end
  return setmetatable({ results = results }, {
    __index = kernel, __call = call, __tostring = function() return tostring(kernel) end,
  })
end
