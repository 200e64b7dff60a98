-- Sizes, and tensors that are given, computed by a formula, or computed by outside code.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local mistakes = require("tvm.te.mistakes")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")
local tir = require("tvm.tir")

local tensor = {}

---@alias tvm.Extent integer|tvm.Expr

---A tensor in a formula. Calling it with one index for each axis reads an element.
---@class tvm.TeTensor: tvm.Node
---@field name string
---@field shape tvm.Extent[]
---@field op tvm.Node
---@operator add(tvm.TeTensor|tvm.Operand): tvm.TeTensor
---@operator sub(tvm.TeTensor|tvm.Operand): tvm.TeTensor
---@operator mul(tvm.TeTensor|tvm.Operand): tvm.TeTensor
---@operator div(tvm.TeTensor|tvm.Operand): tvm.TeTensor
---@operator idiv(tvm.TeTensor|tvm.Operand): tvm.TeTensor
---@operator mod(tvm.TeTensor|tvm.Operand): tvm.TeTensor
---@operator pow(tvm.TeTensor|tvm.Operand): tvm.TeTensor
---@operator unm: tvm.TeTensor
---@overload fun(...: tvm.Extent): tvm.Expr
local TeTensor = native.class("TeTensor")

function TeTensor:__call(...) return plugin["te.read"](self, ...) end

-- Operators are built on formulas, so they load on first use.
local function apply(op, ...) return require("tvm.topi")[op](...) end

local function is_tensor(operand) return ir.kind(operand) == "TeTensor" end

require("tvm.te.arithmetic")(TeTensor --[[@as table]], is_tensor, apply)

---A new tensor, with each element converted.
---@param dtype string
---@return tvm.TeTensor
function TeTensor:astype(dtype) return apply("cast", self, { dtype = dtype }) end

function TeTensor:__index(key)
  if type(key) == "string" then errors.raise("a te tensor has no field or method '%s'", key) end
  errors.raise("a te tensor is read by calling it: write %s(i, j), not %s[i][j]", self.name,
    self.name)
end

function TeTensor.getters.ndim(self) return #self.shape end

---The extent of an axis.
---@param axis integer From 0; a negative one counts from the end.
---@return tvm.Extent
function TeTensor:dim(axis)
  options.argument("dim", "what it is called on", self, "TeTensor")
  local shape = self.shape
  local position = math.tointeger(axis)
  if not position or position < -#shape or position >= #shape then
    errors.raise("tensor '%s' has %d axes, so it has no axis %s", self.name, #shape,
      errors.describe(axis))
  end
  return shape[position % #shape + 1]
end

local function check_shape(caller, shape)
  if type(shape) ~= "table" then
    errors.raise("%s: the shape must be a list such as { n, 3 }, not %s", caller,
      errors.describe(shape))
  end
  for position, extent in ipairs(shape) do
    local is_whole = type(extent) == "number" and math.tointeger(extent)
    if not is_whole and not (tir.is_expr(extent) and extent.dtype:find("^u?int")) then
      errors.raise("%s: the extent of axis %d must be an integer, not %s (`//` divides integers)",
        caller, position - 1, tir.is_expr(extent) and extent or errors.describe(extent))
    end
  end
end

---A size that is known only when the kernel is called, or with a dtype, a scalar argument.
---@param name? string
---@param given? { dtype?: string }
---@return tvm.Expr
function tensor.var(name, given)
  local dtype = options.check("te.var", given, { dtype = "string" }).dtype
  return ir.make("Var",
    { name = name or "size", role = dtype and "scalar" or "size", dtype = dtype or "int64" })
end

---An input.
---@param shape tvm.Extent[]
---@param given? { name?: string, dtype?: string } The dtype is float32 by default.
---@return tvm.TeTensor
function tensor.placeholder(shape, given)
  check_shape("te.placeholder", shape)
  local settings = options.check("te.placeholder", given, { name = "string", dtype = "string" })
  return plugin["te.placeholder"](settings.name or "input", shape, settings.dtype or "float32")
end

---Axes take the names of the formula's parameters, so that printed loops read like the source.
local function axis_names(name, formula, rank)
  local signature = debug.getinfo(formula, "u")
  if signature.nparams > rank then
    errors.raise("te.compute: the function of '%s' takes %d indices, but its shape has %d axes",
      name, signature.nparams, rank)
  end
  local names = {}
  for i = 1, rank do
    local parameter = debug.getlocal(formula, i)
    names[i] = parameter ~= "_" and parameter or "i" .. i - 1
  end
  return names
end

---The tensor whose element at (i, j, ...) is formula(i, j, ...). A formula that returns several
---values gives as many tensors, which one loop nest computes.
---@param shape tvm.Extent[]
---@param formula fun(...: tvm.Expr): tvm.Operand|tvm.Operand[], ...: tvm.Operand?
---@param given? { name?: string, tag?: string } A schedule can read the tag as `tensor.op.tag`.
---@return tvm.TeTensor ...
function tensor.compute(shape, formula, given)
  check_shape("te.compute", shape)
  local settings = options.check("te.compute", given, { name = "string", tag = "string" })
  local name = settings.name or "compute"
  if type(formula) ~= "function" then
    errors.raise("te.compute: expected a function of the indices, got %s", errors.describe(formula))
  end
  local axes = plugin["te.spatial_axes"](name, shape, axis_names(name, formula, #shape))
  local results, values = mistakes.watch(formula, table.unpack(axes)), {}
  for position = 1, math.max(#results, 1) do
    local result = results[position]
    if not tir.is_expr(result) and type(result) ~= "number" then
      errors.raise("te.compute: the function of '%s' must return an expression, such as A(i), "
        .. "not %s", name, errors.describe(result))
    end
    values[position] = tir.convert(result)
  end
  return table.unpack(plugin["te.compute"](name, axes, values, settings.tag or ""))
end

---A recurrence along axis 0. Its first steps are `init`. Each later one is that step of `update`,
---which reads the steps before it from the placeholder `state`. Each may be a list.
---@param init tvm.TeTensor|tvm.TeTensor[]
---@param update tvm.TeTensor|tvm.TeTensor[]
---@param state tvm.TeTensor|tvm.TeTensor[]
---@param given? { name?: string, inputs?: any } `inputs` is accepted as in TVM, and not needed.
---@return tvm.TeTensor ... One for each state.
function tensor.scan(init, update, state, given)
  local name = options.check("te.scan", given, { name = "string", inputs = "any" }).name or "scan"
  return table.unpack(plugin["te.scan"](name, lists.of(init), lists.of(update), lists.of(state)))
end

---The tensor that a registered function fills. It is called with the inputs, then this tensor,
---then the constants.
---@param shape tvm.Extent[]
---@param inputs tvm.TeTensor[]
---@param callee string
---@param given? { name?: string, dtype?: string, constants?: (number|boolean)[] }
---@return tvm.TeTensor
function tensor.extern(shape, inputs, callee, given)
  check_shape("te.extern", shape)
  local settings = options.check("te.extern", given,
    { name = "string", dtype = "string", constants = "table" })
  local constants = {}
  for i, constant in ipairs(settings.constants or {}) do
    constants[i] = tir.const(constant, math.type(constant) == "float" and "float64" or nil)
  end
  return plugin["te.extern"](settings.name or "extern", shape, settings.dtype or "float32", callee,
    inputs, constants)
end

---@class tvm.TeKernelOptions
---@field name? string Of the script, in messages.
---@field dtype? string|string[] Of all the outputs, or of each; float32 by default.
---@field env? table<string, any> Constants, sizes and scalar variables, by name.
---@field zeroed? boolean False if the function writes every element before it reads it.

---The tensors that plain loops fill. They start as zeros.
---@param shapes any[] One output's shape, or a list of shapes.
---@param inputs tvm.TeTensor[]
---@param text string A function of the inputs and then the outputs, as for `tvm.script`.
---@param given? tvm.TeKernelOptions
---@return tvm.TeTensor ...
function tensor.kernel(shapes, inputs, text, given)
  local settings = options.check("te.kernel", given,
    { name = "string", dtype = "string|table", env = "table", zeroed = "boolean" })
  if type(shapes) ~= "table" or type(shapes[1]) ~= "table" then shapes = { shapes } end
  local outputs, dtypes = {}, type(settings.dtype) == "table" and settings.dtype
  if dtypes and #dtypes ~= #shapes then
    errors.raise("te.kernel: there are %d shapes, but %d dtypes", #shapes, #dtypes)
  end
  for i, shape in ipairs(shapes --[=[@as tvm.Extent[][] ]=]) do
    check_shape("te.kernel", shape)
    local dtype = dtypes and dtypes[i] or settings.dtype
    outputs[i] = tensor.placeholder(shape, { name = settings.name, dtype = dtype })
  end
  return require("tvm.script.kernel").define(inputs, outputs, text, settings)
end

return tensor
