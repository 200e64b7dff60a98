-- Follows a walk, and checks that each variable is bound once and used only in its scope.

local syntax = require("tvm.relay.language.syntax")

---@class tvm.Scopes
---@field states table<tvm.Value, "open"|"closed"|"free">
---@field fail fun(format: string, ...)
local Scopes = {}
Scopes.__index = Scopes

local function open(self, vars)
  for _, var in ipairs(vars) do
    if self.states[var] == "free" then self.fail("%%%s is used outside its scope", var.name) end
    if self.states[var] then self.fail("%%%s is bound twice", var.name) end
    self.states[var] = "open"
  end
end

local function close(self, vars)
  for _, var in ipairs(vars) do self.states[var] = "closed" end
end

---@param node tvm.Value
---@param position integer
function Scopes:before(node, position)
  if syntax.kind(node) == "Match" then close(self, syntax.binders(node, position - 1)) end
  open(self, syntax.binders(node, position))
end

---@param node tvm.Value
---@param count integer Of its children.
function Scopes:leave(node, count)
  if count == 0 then return end
  close(self, syntax.kind(node) == "GraphLet" and { node.var } or syntax.binders(node, count))
end

---@param var tvm.Value
---@param must_be_bound? boolean
function Scopes:use(var, must_be_bound)
  local state = self.states[var] or "free"
  if state == "closed" then self.fail("%%%s is used outside its scope", var.name) end
  if state == "free" and must_be_bound then self.fail("%%%s is not bound", var.name) end
  self.states[var] = state
end

local scoping = {}

---@param params tvm.Value[]
---@param fail fun(format: string, ...)
---@return tvm.Scopes
function scoping.new(params, fail)
  local scopes = setmetatable({ states = {}, fail = fail }, Scopes)
  open(scopes, params)
  return scopes
end

return scoping
