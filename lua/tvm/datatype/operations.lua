-- One operation on a custom type, as built-in arithmetic: by its lowering, or else through a float.
--
--   before:  a + b                                           custom[posit]16
--   after:   from_float64(to_float64(a) + to_float64(b))     uint16
--
-- Every custom value here is its bits.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local plugin = require("tvm.plugin")
local registry = require("tvm.datatype.registry")
local tables = require("tvm.tables")
local tir = require("tvm.tir")

local BINARY = {
  Add = "+", Sub = "-", Mul = "*", Div = "/", Mod = "truncmod", FloorDiv = "//", FloorMod = "%",
  Min = "min", Max = "max", EQ = "eq", NE = "ne", LT = "lt", LE = "le",
}
local IS_COMPARISON = tables.set_of({ "EQ", "NE", "LT", "LE" })

local operations = { BINARY = BINARY, NAMES = lists.sorted_keys(BINARY) }

for name in ([[abs floor ceil trunc round nearbyint sqrt exp exp2 exp10 expm1 log log2 log10 log1p
  sigmoid erf sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh atan2 hypot power
  fma]]):gmatch("%S+") do
  table.insert(operations.NAMES, name)
end

local function element_of(dtype) return (dtype:gsub("x%d+$", "")) end

local function is_leaf(value)
  return ir.kind(value) == "Var" or tir.constant_value(value) ~= nil
end

---`body(operands...)`, in which each is computed once. A constant stays, so that it folds. Being
---apart, a product and a sum are not fused either.
local function with_named(operands, body)
  local names = lists.map(operands, function(operand)
    return is_leaf(operand) and operand or ir.make("Var", { name = "x", dtype = operand.dtype })
  end)
  local result = body(table.unpack(names))
  for position = #operands, 1, -1 do
    if not is_leaf(operands[position]) then
      result = ir.make("Bind", { var = names[position], value = operands[position], body = result })
    end
  end
  return result
end

local function kind_of(dtype)
  return dtypes.is_float(dtype) and "a float" or dtype:find("^bool") and "a bool" or "an integer"
end

---@param place string Starts a message.
local function checked(place, result, dtype)
  if type(result) == "number" or type(result) == "boolean" then
    result = tir.convert(result, math.type(result) == "float" and "float64" or nil)
  end
  if not tir.is_expr(result) or kind_of(result.dtype) ~= kind_of(dtype) then
    errors.raise("%s must return %s, not %s", place, kind_of(dtype),
      tir.is_expr(result) and "a " .. result.dtype or errors.describe(result))
  elseif plugin["tir.has_custom_dtype"](result) then
    errors.raise("%s may compute only with built-in dtypes", place)
  end
  return plugin["te.bind_shared"](result:astype(dtype))
end

---@param dtype string The custom one.
---@param key string As the registry has it.
---@param result_dtype string
---@param operands tvm.Expr[]
---@return tvm.Expr? result Nil if the user gave no lowering.
local function by_lowering(dtype, key, result_dtype, operands)
  local lowering = registry.find(dtype, key)
  if not lowering then return nil end
  local operation =
    { name = key:match("%S+"), bits = dtypes.bits(dtype), dtype = dtypes.storage(result_dtype) }
  return with_named(operands, function(...)
    local place = ("the lowering of '%s' for %s"):format(key, dtype)
    local ok, result = pcall(lowering, table.unpack(lists.join({ ... }, { operation })))
    if ok then return checked(place, result, dtypes.storage(result_dtype)) end
    if type(result) ~= "string" then error(result, 0) end
    errors.raise("%s failed: %s", place, result)
  end)
end

---The float through which goes whatever has no lowering.
---@param direction "to"|"from"
---@return string?
local function find_float(dtype, direction)
  for _, float in ipairs({ "float64", "float32" }) do
    if registry.find(dtype, ("Cast %s %s"):format(direction, float)) then return float end
  end
  return nil
end

---@param need string For the message.
local function float_for(dtype, direction, need)
  return find_float(dtype, direction)
    or errors.raise("%s has no lowering of '%s', nor a Cast %s float64 or float32 to do it with; "
      .. "see tvm.target.datatype.register_op", dtype, need, direction)
end

local function decode(bits, dtype, need)
  local float = float_for(dtype, "to", need)
  return by_lowering(dtype, "Cast to " .. float, float, { bits }) --[[@as tvm.Expr]]
end

local function encode(value, dtype, need)
  local float = float_for(dtype, "from", need)
  return by_lowering(dtype, "Cast from " .. float, dtype, { value:astype(float) })
end

---@param value tvm.Expr
---@param from string
---@param to string One of the two is custom, or both are.
---@return tvm.Expr
function operations.cast(value, from, to)
  from, to = element_of(from), element_of(to)
  if not dtypes.is_custom(to) then
    local key = "Cast to " .. to
    return by_lowering(from, key, to, { value }) or decode(value, from, key):astype(to)
  elseif dtypes.is_custom(from) then
    return encode(decode(value, from, "Cast to " .. to), to, "Cast from " .. from)
  end
  local key = "Cast from " .. from
  return by_lowering(to, key, to, { value }) or encode(value, to, key)
end

---@return string key As the registry has it.
---@return string word As the function that registers it has it.
local function extreme_for(infinity)
  if infinity < 0 then return "lowest", "min" end
  return "highest", "max"
end

---@param infinity number
---@param dtype string
---@return boolean
function operations.has_extreme(infinity, dtype)
  return registry.find(dtype, (extreme_for(infinity))) ~= nil
end

---@param number number An infinity stands for the type's extreme.
---@param dtype string
---@return tvm.Expr
function operations.number(number, dtype)
  if math.abs(number) ~= math.huge then
    return operations.cast(tir.const(number, "float64"), "float64", dtype)
  end
  local extreme, word = extreme_for(number)
  return by_lowering(dtype, extreme, dtype, {})
    or errors.raise("%s has no %s value, which a reduction or an infinite number needs; see "
      .. "tvm.target.datatype.register_%s_func", dtype, extreme, word)
end

---@param name string A kind of binary node, or an intrinsic.
---@param dtype string The operands'.
---@param operands tvm.Expr[]
---@return tvm.Expr
function operations.apply(name, dtype, operands)
  dtype = element_of(dtype)
  local own = by_lowering(dtype, name, IS_COMPARISON[name] and "bool" or dtype, operands)
  if own then return own end
  local floats = lists.map(operands, function(bits) return decode(bits, dtype, name) end)
  local result = with_named(floats, function(...)
    return BINARY[name] and plugin["tir.binary"](BINARY[name], ...) or tir[name](...)
  end)
  return IS_COMPARISON[name] and result or encode(result, dtype, name)
end

---A digest of how the type's bits are read as a float; empty if they cannot be.
---@param dtype string
---@return string
function operations.encoding(dtype)
  if not find_float(dtype, "to") then return "" end
  local bits = ir.make("Var", { name = "bits", dtype = dtypes.storage(dtype) })
  return ("%016x"):format(ir.structural_hash(decode(bits, dtype, "Cast")))
end

return operations
