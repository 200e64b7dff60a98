-- tvm.relay: graphs of operators, and the way from a graph to a model.

local build = require("tvm.relay.build")
local containers = require("tvm.relay.containers")
local control = require("tvm.relay.control")
local dims = require("tvm.relay.dims")
local errors = require("tvm.runtime.errors")
local make = require("tvm.relay.make")
local operator = require("tvm.topi.operator")
local operators = require("tvm.relay.operators")
local terms = require("tvm.relay.language.terms")

---The language's other parts, which load on first use.
local language = require("tvm.relay.language")

local tools = require("tvm.runtime.lazy").module({
  dataflow_pattern = { "tvm.relay.dataflow_pattern" },
  frontend = { "tvm.frontend" },
  register_codegen = { "tvm.relay.external.generators", "register" },
  get_pattern_table = { "tvm.relay.external.generators", "pattern_table" },
})

---Gives a table the operators whose names start with `prefix`, including any defined later.
local function with_operators(namespace, prefix)
  local function find(_, name)
    local part = prefix == "" and (language[name] or tools[name])
    if part then return part end
    local choices = {}
    for _, op in ipairs(operator.names()) do
      if op == prefix .. name then
        namespace[name] = operators.caller(op)
        return namespace[name]
      elseif op:sub(1, #prefix + #name + 1) == prefix .. name .. "." then
        namespace[name] = with_operators({}, prefix .. name .. ".")
        return namespace[name]
      end
      choices[#choices + 1] = op
    end
    local nearest = errors.nearest(prefix .. name, choices)
    local hint = nearest and ("; did you mean relay.%s?"):format(nearest) or ""
    errors.raise("relay.%s%s is not an operator%s", prefix, name, hint)
  end
  return setmetatable(namespace, { __index = find })
end

---@class tvm.relay
---@field [string] any Every operator, as `relay.add` or `relay.nn.relu`.
local relay = {
  var = terms.var,
  const = make.const,
  call = operators.call,
  tuple = terms.tuple,
  item = terms.item,
  func = terms.func,
  module = terms.module,
  dims = dims.tensor,
  shape_of = dims.shape_of,
  known_values = require("tvm.relay.known_values").all,
  sizes = require("tvm.relay.sizes").read,
  branch = control.branch,
  loop = control.loop,
  sequence = containers.sequence,
  optional = containers.optional,
  transform = require("tvm.relay.transform"),
  optimize = build.optimize,
  build = build.build,
  ---A module that computes in int8, with its weights bound, and the report of how well it does.
  ---@type fun(module: tvm.Module, wanted: any, given?: table): tvm.Module, tvm.QuantizeReport
  quantize = function(...) return require("tvm.relay.quantize").module(...) end,
}

return with_operators(relay, "")
