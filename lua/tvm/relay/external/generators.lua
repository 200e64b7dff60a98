-- The table of code generators: what each can take of a graph, and how it computes that.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local operator = require("tvm.topi.operator")
local options = require("tvm.runtime.options")
local patterns = require("tvm.relay.dataflow_pattern.pattern")

---@class tvm.Composite
---@field name string
---@field pattern tvm.DataflowPattern
---@field check? fun(value: tvm.Value, found: tvm.Found): any
---@field lower? fun(value: tvm.Value, found: tvm.Found): tvm.Value? The same, with `relay.extern`.

---@class tvm.CodeGenerator
---@field patterns? tvm.Composite[] Earlier ones choose first.
---@field operators? table<string, true|fun(call: tvm.Value): any> Those that it takes alone.
---@field compile? fun(region: tvm.Function): function|tvm.Kernel It takes inputs, then outputs.

local generators = {}

local BUILT_IN = {
  cblas = "tvm.contrib.codegen.cblas",
  cublas = "tvm.contrib.codegen.cublas",
  cudnn = "tvm.contrib.codegen.cudnn",
  dnnl = "tvm.contrib.codegen.dnnl",
}

---@type table<string, tvm.CodeGenerator>
local registered = {}

---An entry may also be a list, as in TVM: its name, pattern and check.
---@param caller string
---@param entries any
---@return tvm.Composite[]
function generators.checked_table(caller, entries)
  if type(entries) ~= "table" or #entries == 0 and next(entries) then
    errors.raise("%s: expected a list of { name, pattern, check }", caller)
  end
  return lists.map(entries, function(entry)
    if type(entry) == "table" and entry[1] then
      entry = { name = entry[1], pattern = entry[2], check = entry[3] }
    end
    entry = options.check(caller, entry,
      { name = "string", pattern = "any", check = "function", lower = "function" })
    if not entry.name then errors.raise("%s: each pattern needs a name", caller) end
    patterns.checked(("%s: '%s'"):format(caller, entry.name), entry.pattern)
    return entry
  end)
end

local function checked(name, given)
  local caller = "register_codegen"
  local generator = options.check(caller, given,
    { patterns = "table", operators = "table", compile = "function" })
  generator.patterns = generators.checked_table(caller, generator.patterns or {})
  generator.operators = generator.operators or {}
  for op, test in pairs(generator.operators) do
    if type(op) ~= "string" or type(test) ~= "boolean" and type(test) ~= "function" then
      errors.raise("%s: `operators` gives each name true or a test, as in { exp = true }", caller)
    end
    patterns.is_op(operator.get(op).name)
    if not generator.compile then errors.raise("%s: `operators` needs `compile`", caller) end
  end
  for _, entry in ipairs(generator.patterns) do
    if (entry.lower ~= nil) == (generator.compile ~= nil) then
      errors.raise("%s: '%s' needs either its own `lower` or the generator's `compile`", caller,
        entry.name)
    end
    entry.name = name .. "." .. entry.name
  end
  return generator
end

---Make a code generator known, for the option `external`.
---@param name string
---@param given tvm.CodeGenerator
function generators.register(name, given)
  if type(name) ~= "string" or not name:find("^[%w_]+$") then
    errors.raise("register_codegen: the name must be a word, not %s", errors.describe(name))
  elseif registered[name] or BUILT_IN[name] then
    errors.raise("register_codegen: '%s' is already registered", name)
  end
  registered[name] = checked(name, given)
end

---@param name string
---@return tvm.CodeGenerator
function generators.get(name)
  if BUILT_IN[name] and not registered[name] then
    registered[name] = checked(name, (require(BUILT_IN[name])))
  end
  if registered[name] then return registered[name] end
  local known = lists.sorted_keys(BUILT_IN)
  for _, own in ipairs(lists.sorted_keys(registered)) do
    known[#known + 1] = not BUILT_IN[own] and own or nil
  end
  errors.raise("there is no code generator %s; choose from: %s", errors.describe(name),
    table.concat(known, ", "))
  return {}
end

---A generator's patterns, for `MergeComposite`. Each name starts with the generator's and a dot.
---@param name string
---@return tvm.Composite[]
function generators.pattern_table(name) return lists.join(generators.get(name).patterns) end

return generators
