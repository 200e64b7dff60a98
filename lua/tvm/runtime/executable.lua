-- What kernels and models share: the compiled code, and how it is shown.

local errors = require("tvm.runtime.errors")

local executable = {}

local names_of = setmetatable({}, { __mode = "k" }) -- For each list of params, a set.

---An integer q stands for (q - zero_point) * scale.
---@alias tvm.Scale { scale: number, zero_point: integer }

---@class tvm.Param
---@field scale? number Of a quantised tensor; see tvm.Scale.
---@field zero_point? integer
---@field name string
---@field dtype string
---@field shape? (integer|string)[] An open dimension is its name or formula. A scalar has none.
---@field is_sequence? boolean It is a list of tensors.
---@field data? table Of a tuple or a data type, whose text is then the `dtype`.
---@field is_optional? boolean It may be nil.

---Code and weights, which any number of instances share.
---@class tvm.Executable
---@field params tvm.Param[]
---@field step_names string[]
---@field summary table Its name, output_count, weight_bytes, step_count and kernel_count.
---@field tables? tvm.Executable[] Its parts, if it runs on the VM.
---@field bytecode? tvm.Bytecode Likewise.
---@field new_instance fun(self: tvm.Executable): tvm.Instance

---The arena and the bound dimensions of one kernel; see csrc/lua/executable.c.
---@class tvm.Instance
---@field new_function fun(self: tvm.Instance): function
---@field kernel_caller fun(self: tvm.Instance, strided: function?): function

---@alias tvm.SourceFormat "tir"|"ll"|"asm"|"c"|"ptx"|"nvvm"|"cuda"|"opencl"|"glsl"|"metal"|"wgsl"
---|"amdgcn"|"rocdl"

---@param compiled tvm.Executable
---@param format? tvm.SourceFormat By default "ll", "c" for that target, or a GPU's own code.
---@return string
function executable.get_source(compiled, format)
  if format ~= nil and type(format) ~= "string" then
    errors.raise("get_source: the format must be a string, not %s", errors.describe(format))
  end
  return require("tvm.plugin")["codegen.get_source"](compiled, format)
end

---@param compiled tvm.Executable
---@param path string
---@param given? tvm.ExportOptions
---@param notes tvm.ModuleNotes
function executable.export(compiled, path, given, notes)
  if not require("tvm.runtime.registry").has_compiler() then
    errors.raise("export needs the compiler, and this is only the runtime")
  end
  require("tvm.export").write(compiled, path, given, notes)
end

---"A: float32 { n, 512 }, alpha: float32"
---@param params tvm.Param[]
---@return string
function executable.format_params(params)
  local words = {}
  for i, param in ipairs(params) do
    words[i] = param.name .. ": " .. (param.is_optional and "optional " or "")
      .. (param.is_sequence and "sequence of " or "") .. (param.dtype or "?")
    if param.shape then words[i] = words[i] .. " " .. tostring(param.shape) end
  end
  return table.concat(words, ", ")
end

---@param model tvm.Model
---@return string
function executable.describe(model)
  return ("model %s(%s) -> %s"):format(model.name, executable.format_params(model.inputs),
    executable.format_params(model.outputs))
end

---Raise if a model's method was called with a dot.
---@param self any
---@param class any
---@param name string
function executable.check_method(self, class, name)
  if type(self) ~= "table" or self.clone ~= class.clone then
    errors.raise("%s is a method; write model:%s(...)", name, name)
  end
end

local function raise_unknown(model_name, role, params, key)
  local names = {}
  for i, param in ipairs(params) do names[i] = param.name end
  local nearest = errors.nearest(key, names)
  local advice = nearest and "did you mean '" .. nearest .. "'?"
    or #names == 0 and "it has none" or ("its %ss are: %s"):format(role, table.concat(names, ", "))
  errors.raise("%s: there is no %s '%s'; %s", model_name, role, tostring(key), advice)
end

---Raise unless `tensors` is a table whose keys all name params. It makes no garbage.
---@param model_name string
---@param role string
---@param params tvm.Param[]
---@param tensors any
function executable.check_names(model_name, role, params, tensors)
  if type(tensors) ~= "table" then
    errors.raise("%s: the %ss must be a table of tensors by name, not %s", model_name, role,
      errors.describe(tensors))
  end
  if not names_of[params] then
    local names = {}
    for _, param in ipairs(params) do names[param.name] = true end
    names_of[params] = names
  end
  for key in pairs(tensors) do
    if not names_of[params][key] then raise_unknown(model_name, role, params, key) end
  end
end

---@param seed any
---@return integer
function executable.checked_seed(seed)
  local is_whole = type(seed) == "number" and seed % 1 == 0 and seed >= -2 ^ 63 and seed < 2 ^ 63
  if not is_whole then errors.raise("a seed is an integer, not %s", errors.describe(seed)) end
  return math.floor(seed)
end

---@class tvm.ModelState
---@field seed integer Where the random operators have got to.
---@field tensors? tvm.Tensors By the names of their inputs. One that is absent is zeros.

---@param model_name string
---@param params tvm.Param[] The inputs that are state.
---@param state tvm.ModelState
---@return integer seed
---@return tvm.Tensors tensors
function executable.split_state(model_name, params, state)
  if type(state) ~= "table" or state.seed == nil then
    errors.raise("set_state: expected what get_state gave, not %s", errors.describe(state))
  end
  executable.check_names(model_name, "state", params, state.tensors or {})
  return state.seed, state.tensors or {}
end

return executable
