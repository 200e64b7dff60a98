-- Turn some of main's parameters into constants.
--
--   before:  function(x, w) return dense(x, w) end          params = { w = tensor }
--   after:   function(x) return dense(x, const(tensor)) end

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local shapes = require("tvm.topi.shapes")

local function constant_for(param, data)
  if not make.is_tensor(param) then
    errors.raise("cannot bind '%s', which is not a tensor of a known shape", param.name)
  end
  local shape = param.shape
  if extents.count(shape) == math.huge then
    local message = "cannot bind '%s', whose shape %s is open; fix it with the option `shapes`"
    errors.raise(message, param.name, shapes.text(shape))
  end
  local is_custom = dtypes.is_custom(param.dtype)
  if is_custom and not nd.is_tensor(data) then
    errors.raise("'%s' is %s, so bind a tensor of its bits", param.name, param.dtype)
  elseif type(data) == "table" then
    data = nd.array(data, { dtype = param.dtype })
  elseif type(data) == "number" or type(data) == "boolean" then
    data = nd.full(shape, data, { dtype = param.dtype })
  end
  local constant = make.const(data, is_custom and param.dtype or nil)
  if constant.dtype ~= param.dtype or not extents.same_shape(constant.shape, shape) then
    errors.raise("'%s' must be %s %s, but the tensor bound to it is %s %s", param.name,
      param.dtype, shapes.text(shape), constant.dtype, shapes.text(constant.shape))
  end
  return constant
end

local function bind(func, constants)
  if not next(constants) then return func end
  local unbound = {}
  for _, param in ipairs(func.params) do
    if not constants[param] then unbound[#unbound + 1] = param end
  end
  if func.attrs.is_program then
    local body = require("tvm.relay.language.visitors").bind(func.body, constants)
    return func:with({ params = unbound, body = body })
  end
  return graph.rewrite(func, function(value) return constants[value] end):with({ params = unbound })
end

local function check_names(func, params)
  local names, is_name = {}, {}
  for position, param in ipairs(func.params) do
    names[position], is_name[param.name] = param.name, true
  end
  for name in pairs(params) do
    if not is_name[name] then
      local nearest = errors.nearest(tostring(name), names)
      local hint = nearest and ("; did you mean '%s'?"):format(nearest) or ""
      errors.raise("cannot bind '%s': the model has no such input%s", tostring(name), hint)
    end
  end
end

---A body holds the constants that it would capture, so that it can fold and pack them.
local function sink_constants(func)
  if not func.attrs.has_control then return func end
  return graph.rewrite(func, function(value, args)
    local bodies = graph.bodies(value)
    if #bodies == 0 then return nil end
    local count = value.capture_count
    local kept = shapes.slice(args, 1, #args - count)
    local captures = shapes.slice(args, #kept + 1)
    for position, body in ipairs(bodies) do
      local params, constants = body.params, {}
      for capture, arg in ipairs(captures) do
        constants[params[#params - count + capture]] = make.is_constant(arg) and arg or nil
      end
      bodies[position] = bind(body, constants)
    end
    for _, arg in ipairs(captures) do
      if not make.is_constant(arg) then kept[#kept + 1] = arg end
    end
    return value:with({ args = kept, bodies = bodies, capture_count = count - (#args - #kept) })
  end)
end

---@param params table<string, tvm.NDArray|table|number|boolean> A number fills its whole tensor.
---@return tvm.Pass
return function(params)
  return require("tvm.transform").module_pass(function(module)
    local functions, constants = module.functions, {}
    local main = functions.main
    if main then check_names(main, params) end
    for _, param in ipairs(main and main.params or {}) do
      if params[param.name] ~= nil then
        constants[param] = constant_for(param, params[param.name])
      end
    end
    functions.main = main and bind(main, constants)
    for name, func in pairs(functions) do
      if func.attrs.has_control then functions[name] = graph.everywhere(func, sink_constants) end
    end
    return graph.with_functions(module, functions)
  end, { name = "BindParams" })
end
