-- Store a dense layer's weight as the layer reads it, so that no transpose comes between them.
--
--   before:  function(x, w) return dense(x, transpose(w)) end        or matmul(x, w)
--   after:   function(x, w.T) return dense(x, w.T) end

local dataflow = require("tvm.relay.dataflow_pattern")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local substitute = require("tvm.relay.substitute")
local transform = require("tvm.transform")

local is_op = dataflow.is_op

local data, weight = dataflow.wildcard(), dataflow.is_var():has_shape({ false, false })
local transposed = is_op("transpose")(weight):where(function(call)
  return rearrange.permutation_of(call)[1] == 2
end)
local layer = is_op("nn.dense")(data, transposed) | is_op("matmul")(data, weight)

local simplify = {}

---Find what `SimplifyFCTranspose` can replace.
---@param root tvm.Module|tvm.Function
---@return string[] names Of the parameters that a layer reads transposed, sorted.
function simplify.search_fc_transpose(root)
  local is_found = {}
  dataflow.rewrite({ pattern = layer, callback = function(_, found)
    is_found[found[weight].name] = true
  end }, root)
  return lists.sorted_keys(is_found)
end

---A parameter that something else still uses stays.
local function with_params(main, added)
  local is_used, params = graph.dataflow(main).args, {}
  for _, param in ipairs(main.params) do
    params[#params + 1] = (is_used[param] or not added[param]) and param or nil
    params[#params + 1] = added[param]
  end
  return main:with({ params = params })
end

---Replace parameters that a dense layer reads through a transpose by their transposes.
---@param names? string[] The parameters to replace, each by one with ".T" after its name; all of
---`search_fc_transpose` by default.
---@return tvm.Pass
function simplify.SimplifyFCTranspose(names)
  local is_chosen = {}
  for _, name in ipairs(lists.of(names)) do is_chosen[name] = true end
  return transform.module_pass(function(module)
    local functions, added = module.functions, {}
    if not functions.main or functions.main.attrs.is_program then
      errors.raise("SimplifyFCTranspose: the module's main must be a plain graph")
    end
    local main = substitute.values("SimplifyFCTranspose", functions.main, function(call)
      local found = layer:match(call)
      local old = found and found[weight]
      if not (found and (not names or is_chosen[old.name])) then return nil end
      added[old] = added[old]
        or make.var(old.name .. ".T", { shape = { old:dim(1), old:dim(0) }, dtype = old.dtype })
      return make.call("nn.dense", { found[data], added[old] }, call.attrs, call.name)
    end)
    functions.main = with_params(main, added)
    return graph.with_functions(module, functions)
  end, { name = "SimplifyFCTranspose" })
end

return simplify
