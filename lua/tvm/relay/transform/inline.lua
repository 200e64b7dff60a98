-- Put the body of each function that has the attribute `Inline` in place of its calls.
--
--   before:  def @twice(%x, Inline=True) { %x + %x }      def @main(%y) { @twice(exp(%y)) }
--   after:   def @main(%y) { %0 = exp(%y);  %0 + %0 }

local assemble = require("tvm.relay.language.assemble")
local call_graph = require("tvm.relay.language.call_graph")
local inline = require("tvm.relay.language.inlining")
local options = require("tvm.runtime.options")

---@param given? { all: boolean? } Whether to inline every function that can be.
---@return tvm.Pass
return function(given)
  local takes_all = options.check("Inline", given, { all = "boolean" }).all
  return assemble.module_pass("Inline", function(functions, module)
    local before = call_graph(module)
    local names =
      inline(functions, module, function(name) return takes_all or functions[name].attrs.Inline end)
    local after = call_graph(module:with({ functions = functions }))
    for _, name in ipairs(names) do
      if name ~= "main" and before:ref_count(name) > 0 and after:ref_count(name) == 0 then
        functions[name] = nil
      end
    end
  end)
end
