-- Catches the uses of a traced value that Lua accepts, but that would compile the wrong program:
--
--   if x:gt(0) then ...     always taken, as are `and`, `or` and `not`
--   step == 0               always false; no metamethod runs

local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local mistakes = require("tvm.te.mistakes")
local nd = require("tvm.runtime.nd")
local numbers = require("tvm.relay.numbers")

local CHOOSE = "choose with relay.where(condition, a, b) or relay.branch(condition, f, g)"

local function check_equality(a, b)
  if not make.is_tensor(a) then a, b = b, a end
  local is_by_value = type(b) == "number" or numbers.is(a) and numbers.is(b) and not rawequal(a, b)
  if make.is_tensor(a) and is_by_value then
    errors.raise("Lua's == and ~= cannot compare a traced value, which is known only when the "
      .. "function runs: write a:eq(b) or a:ne(b), and %s", CHOOSE)
  end
end

local function is_one_truth(value)
  return #value.shape == 0 or ir.kind(value) ~= "GraphVar" and extents.count(value.shape) == 1
end

-- `if mask then` asks whether there is one, so not every test of a bool tensor is a mistake.
local function check_test(value, is_just_made)
  local is_traced = make.is_tensor(value)
  if (is_traced or nd.is_tensor(value)) and value.dtype == "bool"
    and (is_just_made or is_traced and is_one_truth(value)) then
    errors.raise("Lua's if, while, and, or and not take a traced condition for true, whatever it "
      .. "is when the function runs: %s, or repeat with relay.loop", CHOOSE)
  end
end

local function check_loop(first, last)
  if make.is_tensor(first) or make.is_tensor(last) then
    errors.raise("Lua's for cannot count with a traced value, which is known only when the "
      .. "function runs: use relay.loop, or capture the number instead of passing it")
  end
end

local function check_indexing(list, key)
  if type(list) == "table" and numbers.is(key) and rawget(list, key) == nil then
    errors.raise("a Lua table cannot be indexed by a traced number, which is known only when the "
      .. "function runs: use relay.take on a tensor, or capture the number instead of passing it")
  end
end

local CHECKS =
  { equality = check_equality, test = check_test, loop = check_loop, indexing = check_indexing }

---@param func function
---@param ... any
---@return any ... What it returns.
return function(func, ...) return mistakes.inspect(CHECKS, func, ...) end
