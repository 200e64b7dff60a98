-- relay.analysis: facts about a module, a function or an expression.

local arith = require("tvm.arith")
local blocks = require("tvm.relay.language.blocks")
local call_graph = require("tvm.relay.language.call_graph")
local coverage = require("tvm.relay.language.coverage")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local kinds = require("tvm.relay.language.kinds")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local multiply_adds = require("tvm.relay.multiply_adds")
local place = require("tvm.relay.language.placement")
local regions = require("tvm.relay.language.regions")
local scoping = require("tvm.relay.language.scoping")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")
local visitors = require("tvm.relay.language.visitors")

---@class tvm.relay.analysis
---@field all_vars fun(root: tvm.Node): tvm.Node[] Its variables, in the order of appearance.
---@field bound_vars fun(root: tvm.Node): tvm.Node[] The variables that it binds.
---@field free_vars fun(root: tvm.Node): tvm.Node[] The variables that it does not bind.
---@field all_type_vars fun(root: tvm.Node): tvm.Node[] Its type variables, in order.
---@field bound_type_vars fun(root: tvm.Node): tvm.Node[] The type variables that it binds.
---@field free_type_vars fun(root: tvm.Node): tvm.Node[] The type variables that it does not bind.
---@field [string] any
local analysis = { post_order_visit = visitors.visit }

for name, find in pairs(require("tvm.relay.analysis.variables")) do analysis[name] = find end

analysis.AnnotatedRegionSet = require("tvm.relay.external.partition").AnnotatedRegionSet
analysis.search_fc_transpose =
  require("tvm.relay.transform.simplify_fc_transpose").search_fc_transpose
analysis.sparse_dense = { to_blocks = require("tvm.relay.transform.dense_to_sparse").to_blocks }

---Which of a module's functions mention which.
---@param module tvm.Module
---@return tvm.CallGraph
function analysis.CallGraph(module)
  graph.check_module("CallGraph", module)
  return call_graph(module)
end

local function check_scopes(part, fail)
  local scopes = scoping.new(part.params, fail)
  syntax.walk(part.body, {
    before = function(node, position) scopes:before(node, position) end,
    leave = function(node, children) scopes:leave(node, #children) end,
    atom = function(node)
      if syntax.kind(node) == "GraphVar" then scopes:use(node) end
    end,
  })
  -- A shared node is evaluated where all its uses see it, perhaps outside a variable's scope.
  for _, var in ipairs(blocks.free_vars(blocks.of_expression(part.body, part.params), {})) do
    scopes:use(var)
  end
end

---Whether each variable is bound at most once, and then used only in its scope.
---@param root tvm.Node
---@return boolean
---@return string? reason
function analysis.well_formed(root)
  local reason
  local function fail(format, ...) reason = reason or format:format(...) end
  for _, part in ipairs(visitors.bodies("well_formed", root)) do check_scopes(part, fail) end
  return reason == nil, reason
end

---Raise unless each data type in it exists, and has all its arguments.
---@param node tvm.Node A type, or a TypeData.
---@param module? tvm.Module
---@return "Type"|"TypeData" kind
function analysis.check_kind(node, module)
  local is_data = ir.kind(node) == "TypeData"
  local problem = is_data and kinds.problem_of_data(node, module)
    or not is_data and kinds.problem(types.checked("check_kind", node), module)
  if problem then errors.raise("check_kind: %s", problem) end
  return is_data and "TypeData" or "Type"
end

---Whether an expression is a constant, or a tuple of such.
---@param value tvm.Value
---@return boolean
function analysis.check_constant(value)
  local is_constant = true
  visitors.visit(value, function(node)
    is_constant = is_constant and (ir.kind(node) == "Constant" or ir.kind(node) == "Tuple")
  end)
  return is_constant
end

---Patterns for the values that no clause takes.
---@param match tvm.Value
---@param module tvm.Module
---@return tvm.Node[]
function analysis.unmatched_cases(match, module)
  if ir.kind(match) ~= "Match" then
    errors.raise("unmatched_cases: expected a match, got %s", errors.describe(match))
  end
  graph.check_module("unmatched_cases", module)
  local constructors = types.constructors(module)
  for _, clause in ipairs(match.clauses) do
    for _, pattern in ipairs(ir.collect(clause.pattern, "PatternConstructor")) do
      local info = constructors[pattern.symbol]
      if not info or #info.fields ~= #pattern.patterns then
        errors.raise("unmatched_cases: the module has no constructor '%s' of %d fields",
          pattern.symbol, #pattern.patterns)
      end
    end
  end
  return coverage.unmatched(match, constructors)
end

---Whether every node that more than one scope uses is a let's variable.
---@param root tvm.Node
---@return boolean
function analysis.check_basic_block_normal_form(root)
  local is_normal = true
  for _, part in ipairs(visitors.bodies("check_basic_block_normal_form", root)) do
    local placement = place(part.body)
    syntax.walk(part.body, { leave = function(node, children)
      for position, child in ipairs(children) do
        local scope = (placement.inner[node] or {})[position] or placement.home[node]
        is_normal = is_normal and (placement.home[child] or scope) == scope
      end
    end })
  end
  return is_normal
end

local FEATURES = {
  GraphVar = { "fVar" }, GlobalVar = { "fGlobalVar" }, Constant = { "fConstant" },
  Tuple = { "fTuple" }, Item = { "fTupleGetItem" }, Closure = { "fFunction" }, Apply = { "fCall" },
  GraphCall = { "fCall", "fOp" }, OpenCall = { "fCall", "fOp" }, Builtin = { "fCall", "fOp" },
  GraphLet = { "fLet" }, GraphIf = { "fIf" }, Branch = { "fIf" }, Repeat = { "fLoop" },
  RefCreate = { "fRefCreate" }, RefRead = { "fRefRead" }, RefWrite = { "fRefWrite" },
  Constructor = { "fConstructor" }, Match = { "fMatch" },
}

---Each feature's name, by that name. fGraph: a node is shared. fLetRec: a closure calls itself.
analysis.Feature = { fGraph = "fGraph", fLetRec = "fLetRec" }
for _, names in pairs(FEATURES) do
  for _, name in ipairs(names) do analysis.Feature[name] = name end
end

---The features of the language that it uses.
---@param root tvm.Node
---@return table<string, boolean> features A set of `analysis.Feature`.
function analysis.detect_feature(root)
  local found = {}
  for _, part in ipairs(visitors.bodies("detect_feature", root)) do
    local is_used, is_being_defined = {}, {}
    local function note(node, children)
      for _, name in ipairs(FEATURES[syntax.kind(node)]) do found[name] = true end
      found.fLetRec = found.fLetRec or is_being_defined[node] or nil
      for _, child in ipairs(children or {}) do
        found.fGraph = found.fGraph or is_used[child] or nil
        is_used[child] = not syntax.IS_ATOM[syntax.kind(child)]
      end
    end
    found.fFunction = found.fFunction or part.func ~= nil or nil
    found.fVar = found.fVar or #part.params > 0 or nil
    syntax.walk(part.body, { atom = note, leave = note, before = function(node, position)
      if syntax.kind(node) == "GraphLet" then is_being_defined[node.var] = position == 1 end
    end })
  end
  return found
end

---Calls `visit` for a function if it is a plain graph, and otherwise for each that it holds.
local function each_graph(func, visit)
  if not func.attrs.is_program then return visit(func) end
  blocks.each(regions(blocks.of(func)), function(statement)
    if statement.kind == "Sealed" then visit(statement.func) end
  end)
end

local function functions_of(caller, root)
  return lists.map(visitors.bodies(caller, root), function(part)
    return part.func or require("tvm.relay").func(analysis.free_vars(root), part.body)
  end)
end

---The terms of every sum of products. Each operator counts once, however often it runs.
---@param root tvm.Node It is inferred.
---@return tvm.Dim count A formula, if sizes are open.
function analysis.get_total_mac_number(root)
  local total = 0 ---@type tvm.Dim
  local function count(func)
    total = arith.simplify(total + multiply_adds(func))
    for _, value in ipairs(graph.dataflow(func).order) do
      local group = ir.kind(value) == "GraphCall" and type(value.op) ~= "string" and { value.op }
      for _, inner in ipairs(group or graph.bodies(value)) do count(inner) end
    end
  end
  for _, func in ipairs(functions_of("get_total_mac_number", root)) do each_graph(func, count) end
  return total
end

---The groups that fusion makes of a module, each of which would be a kernel.
---@param module tvm.Module
---@return table<integer, tvm.Function> groups By their structural hashes.
function analysis.extract_fused_functions(module)
  graph.check_module("extract_fused_functions", module)
  local found, fuse = {}, require("tvm.relay.transform").FuseOps()
  local function collect(func)
    for _, value in ipairs(graph.dataflow(func).order) do
      local group = ir.kind(value) == "GraphCall" and type(value.op) ~= "string" and value.op
      if group then found[ir.structural_hash(group --[[@as tvm.Node]])] = group end
      for _, body in ipairs(graph.bodies(value)) do collect(body) end
    end
  end
  for _, func in pairs(module.functions) do
    each_graph(func, function(own) collect(fuse(make.module({ main = own })).functions.main) end)
  end
  return found
end

return analysis
