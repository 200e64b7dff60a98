-- The scope in which each node is evaluated: the innermost that holds all its uses.

local syntax = require("tvm.relay.language.syntax")

---@class tvm.Scope
---@field parent? tvm.Scope
---@field depth integer
---@field [string] any For the caller.

---@class tvm.NodePlacement
---@field top tvm.Scope
---@field home table<tvm.Value, tvm.Scope>
---@field inner table<tvm.Value, tvm.Scope[]> The scopes that a node opens, by its child's position.
---@field uses table<tvm.Value, integer>
---@field calls table<tvm.Value, integer> Those of its uses in which it is the callee.
---@field is_tail table<tvm.Value, boolean> It is the result of a scope, and has no other use.

local function common_scope(a, b)
  while a ~= b do
    if a.depth > b.depth then a = a.parent else b = b.parent end
  end
  return a
end

local function scope_in(parent) return { parent = parent, depth = parent.depth + 1 } end

---@param root tvm.Value
---@param nests_lets? boolean A let that is not a scope's result opens a scope, as it does in text.
---@return tvm.NodePlacement
return function(root, nests_lets)
  local order, children_of, uses, calls = {}, {}, { [root] = 1 }, {}
  syntax.walk(root, { leave = function(node, children)
    order[#order + 1], children_of[node] = node, children
    for _, child in ipairs(children) do uses[child] = (uses[child] or 0) + 1 end
    if syntax.kind(node) == "Apply" then calls[children[1]] = (calls[children[1]] or 0) + 1 end
  end })
  local top = { depth = 0 }
  local home, inner, is_tail = { [root] = top }, {}, { [root] = true }
  for index = #order, 1, -1 do
    local node = order[index]
    local kind = syntax.kind(node)
    local first = syntax.FIRST_SCOPE[kind] or math.huge
    local nested = nests_lets and kind == "GraphLet" and not is_tail[node] and scope_in(home[node])
    inner[node] = (nested or first < math.huge) and { nested or nil } or nil
    for position, child in ipairs(children_of[node]) do
      if position >= first then inner[node][position] = scope_in(home[node]) end
      local scope = nested or position >= first and inner[node][position] or home[node]
      if children_of[child] then
        home[child] = common_scope(home[child] or scope, scope)
        is_tail[child] = uses[child] == 1
          and (position >= first or (kind == "GraphLet" and position == 2))
      end
    end
  end
  return { top = top, home = home, inner = inner, uses = uses, calls = calls, is_tail = is_tail }
end
