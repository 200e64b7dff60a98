-- What each kernel and model that was compiled here remembers, so that it can be exported.

local context = require("tvm.transform.context")

local recipes = {}

---@alias tvm.Part tvm.Executable|tvm.Bytecode

---@class tvm.Recipe
---@field kind "model"|"kernel"
---@field target? tvm.TargetLike As the user named it.
---@field plan fun(machine: tvm.Target): tvm.Part[] Lowers it again. The parts have no code yet.
---@field usage? tvm.Usage
---@field parts? tvm.Part[] Those that run here.
---@field objects? string[] Their code.

---@type table<tvm.Executable, tvm.Recipe|fun(): tvm.Recipe>
local kept = setmetatable({}, { __mode = "k" })

---The recipe will plan under the pass context of this moment.
---@param compiled tvm.Executable
---@param recipe tvm.Recipe
function recipes.keep(compiled, recipe)
  local plan, current = recipe.plan, context.current()
  function recipe.plan(machine) return current:run(plan, machine) end
  kept[compiled] = recipe
end

---@param compiled tvm.Executable
---@return tvm.Recipe? recipe Nil for one that was loaded from a file.
function recipes.of(compiled) return kept[compiled] end

return recipes
