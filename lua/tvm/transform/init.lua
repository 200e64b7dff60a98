-- tvm.transform: making passes on graphs and on loops, and running them.

local context = require("tvm.transform.context")
local options = require("tvm.runtime.options")
local pass = require("tvm.transform.pass")
local pipeline = require("tvm.tir.pipeline")

local transform = {
  ---Settings for the passes that run while it is current.
  PassContext = setmetatable({ current = context.current }, {
    ---@param given? tvm.PassContextOptions
    ---@return tvm.PassContext
    __call = function(_, given) return context.new(given) end,
  }),
  PassInfo = pass.info,
  Sequential = pass.sequential,
  register_config = context.register_config,
}

---A pass on a whole module of graphs.
---@param body fun(module: tvm.Module, context: tvm.PassContext): tvm.Module
---@param given? tvm.PassOptions
---@return tvm.Pass
function transform.module_pass(body, given)
  local info = pass.info_for("module_pass", body, given)
  return pass.new(info, "Module", function(module, current)
    return pass.expect(info, "return", "Module", body(module, current))
  end)
end

---A pass on each function of a module of graphs, and on the bodies of their branches and loops.
---Of a program it gets each stretch of straight-line tensor code, as a function.
---@param body fun(func: tvm.Function, module: tvm.Module, context: tvm.PassContext): tvm.Function
---@param given? tvm.PassOptions
---@return tvm.Pass
function transform.function_pass(body, given)
  local info = pass.info_for("function_pass", body, given)
  return pass.new(info, "Module", function(module, current)
    local functions = module.functions
    for name, func in pairs(functions) do
      functions[name] = require("tvm.relay.graph").everywhere(func, function(own)
        return pass.expect(info, "return", "Function", body(own, module, current))
      end)
    end
    return require("tvm.relay.graph").with_functions(module, functions)
  end)
end

---A pass on a function of loops. A result that is ill-formed or would race is an error.
---@param body fun(func: tvm.Node, context: tvm.PassContext): tvm.Node
---@param given? tvm.PassOptions
---@return tvm.Pass
function transform.prim_func_pass(body, given) return pipeline.checked_pass(body, given) end

---A pass that only writes the IR, by default to standard error.
---@param header? string
---@param given? { file?: file* }
---@return tvm.Pass
function transform.PrintIR(header, given)
  local file = options.check("PrintIR", given, { file = "userdata|table" }).file or io.stderr
  return pass.new(pass.info(nil, "PrintIR"), nil, function(node)
    context.write_ir(file, tostring(header or "PrintIR"), node)
    return node
  end)
end

return transform
