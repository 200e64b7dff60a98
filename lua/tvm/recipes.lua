-- What each kernel and model that was compiled here remembers, so that it can be exported.

local context = require("tvm.transform.context")

local recipes = {}

---@alias tvm.Part tvm.Executable|tvm.Bytecode

---@class tvm.Recipe
---@field kind "model"|"kernel"
---@field target? tvm.TargetLike As the user named it.
---@field plan fun(machine: tvm.Target, is_replaceable?: boolean): tvm.Part[] Lowers it again, to
---parts that have no code yet. The flag asks for code that other weights fit too.
---@field network? fun(scales: string): string Equal for the models whose weights fit one such code,
---and whose inputs and outputs have the same scales.
---@field graph? tvm.Function|tvm.Module A model's, fused.
---@field settings? tvm.GraphOptions Those with which relay/generate.lua takes that graph.
---@field choices? table<string, tvm.Choices> What tuning chose for it.
---@field usage? tvm.Usage
---@field parts? tvm.Part[] Those that run here.
---@field objects? string[] Their code.
---@field files? string[] Those that were read besides the model's own.
---@field without? fun(broken: tvm.Assumption): tvm.Model? See stretching.lua.

---@type table<tvm.Executable, tvm.Recipe>
local kept = setmetatable({}, { __mode = "k" })

---The recipe will plan under the pass context of this moment.
---@param compiled tvm.Executable
---@param recipe tvm.Recipe
function recipes.keep(compiled, recipe)
  local plan, current = recipe.plan, context.current()
  function recipe.plan(...) return current:run(plan, ...) end
  kept[compiled] = recipe
end

---@param compiled tvm.Executable
---@return tvm.Recipe? recipe Nil for one that was loaded from a file.
function recipes.of(compiled) return kept[compiled] end

return recipes
