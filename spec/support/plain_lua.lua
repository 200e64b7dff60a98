-- Runs a script's text in the Lua interpreter, on tables that count from 0.

local nd = require("tvm").nd

local plain_lua = {}

local function out_of_range(_, index) error(("index %s is out of range"):format(index), 2) end

local function from_zero(list)
  if type(list) ~= "table" then return list end
  local count, shifted = #list, {}
  for i, item in ipairs(list) do shifted[i - 1] = from_zero(item) end
  return setmetatable(shifted,
    { __len = function() return count end, __index = out_of_range, __newindex = out_of_range })
end

local function from_one(shifted, holds_floats)
  if type(shifted) ~= "table" then return holds_floats and shifted * 1.0 or shifted end
  local list = {}
  for i = 1, #shifted do list[i] = from_one(shifted[i - 1], holds_floats) end
  return list
end

local function range(first, stop, step)
  if not stop then first, stop = 0, first end
  step = step or 1
  assert(step ~= 0, "the step is zero")
  local following = first
  return function()
    local current = following
    following = current + step
    if step > 0 and current < stop or step < 0 and current > stop then return current end
  end
end

local function atomic_add(tensor, index, ...)
  if select("#", ...) > 1 then return atomic_add(tensor[index], ...) end
  tensor[index] = tensor[index] + ...
end

local function allocate(shape, dtype)
  return from_zero(nd.zeros(shape, { dtype = dtype }):totable())
end

---Returns the packed results, and the arguments afterwards, with tensors as nested lists.
function plain_lua.run(text, arguments, env)
  local globals = setmetatable({
    math = math, assert = assert, error = error, range = range, parallel = range,
    atomic_add = atomic_add, allocate = allocate,
  }, { __index = env })
  local copies = {}
  for i, argument in ipairs(arguments) do
    copies[i] = argument
    if type(argument) == "userdata" then copies[i] = from_zero(argument:totable()) end
  end
  local func = assert(load("return " .. text, "=oracle", "t", globals))()
  local results = table.pack(func(table.unpack(copies)))
  for i, copy in ipairs(copies) do
    copies[i] = from_one(copy, type(copy) == "table" and arguments[i].dtype == "float64")
  end
  return results, copies
end

---Text that tells apart integers, floats and the signs of zero, but not NaNs.
local function exactly(value)
  if value ~= value then return "nan" end
  if type(value) == "userdata" then value = value:totable() end
  if type(value) ~= "table" then return ("%q"):format(value) end
  local count = value.n or #value
  while count > 0 and value[count] == nil do count = count - 1 end
  local items = {}
  for i = 1, count do items[i] = exactly(value[i]) end
  return "{ " .. table.concat(items, ", ") .. " }"
end

---Raises unless a compiled script does exactly what the interpreter does, or both fail.
---Returns whether they succeeded.
function plain_lua.compare(script, text, arguments, env)
  local kernel = script:specialize(table.unpack(arguments))
  local is_valid, results, afterwards = pcall(plain_lua.run, text, arguments, env)
  local has_run, returned = pcall(function() return table.pack(kernel(table.unpack(arguments))) end)
  if is_valid ~= has_run then
    error("only one failed: " .. tostring(is_valid and returned or results), 0)
  end
  if not is_valid then return false end
  for i, pair in ipairs({ { returned, results }, { arguments, afterwards } }) do
    local found, expected = exactly(pair[1]), exactly(pair[2])
    if found ~= expected then
      local what = i == 1 and "results" or "arguments"
      error(("the %s are\n%s\nnot\n%s"):format(what, found, expected), 0)
    end
  end
  return true
end

return plain_lua
