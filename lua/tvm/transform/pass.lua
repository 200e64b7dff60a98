-- A pass: a named function from IR to IR, which runs under the current PassContext.

local context = require("tvm.transform.context")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local options = require("tvm.runtime.options")

---@class tvm.PassInfo
---@field name string
---@field opt_level integer
---@field required tvm.Pass[] A sequence runs these first.

---@class tvm.PassOptions
---@field name? string
---@field opt_level? integer 0 by default, so that it runs at every level.
---@field required? tvm.Pass[]

---@class tvm.Pass
---@field info tvm.PassInfo
---@field package run fun(node: tvm.Node): tvm.Node
---@overload fun(node: tvm.Node): any
local Pass = {}

function Pass:__call(node) return self.run(node) end

function Pass:__tostring() return "pass " .. self.info.name end

local pass = {}

---@return tvm.Pass
local function from_runner(info, run)
  return setmetatable({ info = info, run = run }, Pass --[[@as table]])
end

local function checked_list(caller, passes)
  if type(passes) ~= "table" or getmetatable(passes) == Pass then
    errors.raise("%s: the passes must be in a list, as in { first, second }", caller)
  end
  local count = 0
  for _ in pairs(passes) do count = count + 1 end
  for position = 1, count do
    if getmetatable(passes[position]) ~= Pass then
      errors.raise("%s: pass %d is %s; make one with tvm.tir.pass(name, fn), or call its maker, "
        .. "as in Simplify()", caller, position, errors.describe(passes[position]))
    end
  end
  return table.move(passes, 1, count, 1, {})
end

---The checked options of a pass, as in `pass.info`.
---@param given? tvm.PassOptions
---@param default_name? string
---@return tvm.PassInfo
function pass.info(given, default_name)
  local settings = options.check("PassInfo", given,
    { name = "string", opt_level = "integer", required = "table" })
  return {
    name = settings.name or default_name or "pass",
    opt_level = settings.opt_level or 0,
    required = checked_list("PassInfo", settings.required or {}),
  }
end

---The same for a pass that a user writes, whose body is checked.
---@param caller string
---@param body any
---@param given? tvm.PassOptions
---@return tvm.PassInfo
function pass.info_for(caller, body, given)
  if type(body) ~= "function" then
    errors.raise("%s needs a function, not %s", caller, errors.describe(body))
  end
  return pass.info(given, caller)
end

---Raise unless what a pass takes or returns is a node of that kind.
---@param info tvm.PassInfo
---@param verb "take"|"return"
---@param kind string
---@param node any
---@return any node
function pass.expect(info, verb, kind, node)
  if ir.kind(node) == kind then return node end
  errors.raise("pass '%s' must %s a %s, not %s", info.name, verb, kind, errors.describe(node))
end

---A pass on nodes of one kind, or of any.
---@param info tvm.PassInfo
---@param kind string?
---@param transform fun(node: any, context: tvm.PassContext): any
---@return tvm.Pass
function pass.new(info, kind, transform)
  local function run(node)
    if kind then pass.expect(info, "take", kind, node) end
    return context.observe(info, transform, node)
  end
  return from_runner(info, run)
end

local function run_enabled(passes, node)
  for _, member in ipairs(passes) do
    if context.current():pass_enabled(member.info) then
      for _, required in ipairs(member.info.required) do node = required(node) end
      node = member(node)
    end
  end
  return node
end

---A pass that runs in turn those of some passes that the context enables.
---@param passes tvm.Pass[]
---@param given? tvm.PassOptions
---@return tvm.Pass
function pass.sequential(passes, given)
  local info = pass.info(given, "Sequential")
  local members = checked_list(info.name, passes)
  return from_runner(info, function(node) return run_enabled(members, node) end)
end

return pass
