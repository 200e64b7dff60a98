-- Make a program ready to be lowered: only what main needs, with all its tensor code and constants
-- in sealed functions that have been optimized. One that needs no more than a graph becomes one.

local RemoveUnusedFunctions = require("tvm.relay.transform.remove_unused_functions")
local assemble = require("tvm.relay.language.assemble")
local blocks = require("tvm.relay.language.blocks")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local inline = require("tvm.relay.language.inlining")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local regions = require("tvm.relay.language.regions")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")

local MOST_OPERATORS_COPIED = 32

---A graph that is called once, or is small, fuses with the code around its calls. With open extents
---it would lose their names there.
local function with_graphs_inlined(module)
  local functions = module.functions
  local names = inline(functions, module, function(name, calls)
    local func = functions[name]
    local signature = types.of_function(func)
    local is_fixed = rawequal(types.without_sizes(signature), signature)
    return func.attrs.Inline or (not func.attrs.is_program and is_fixed
      and (calls:ref_count(name) == 1 or #graph.dataflow(func).order <= MOST_OPERATORS_COPIED))
  end)
  return #names > 0 and graph.with_functions(module, functions) or module
end

local function never(_) return false end

local function always(_) return true end

local function is_straight(block)
  for _, statement in ipairs(block.statements) do
    local kind = statement.kind
    if not (syntax.IS_PRIMITIVE[kind] or kind == "Alias" or kind == "Item" or kind == "Tuple") then
      return false
    end
  end
  return true
end

local function as_graph(module)
  local main = module.functions.main
  local block = main.attrs.is_program and blocks.of(main)
  if block and not is_straight(block) then return nil end
  module = graph.with_functions(module,
    { main = block and assemble.func(main, block, never) or main })
  return not module.functions.main.attrs.is_program and module or nil
end

local function sealed(func)
  local attrs = func.attrs
  -- As in a branch, a constant that cannot be computed fails only a run that needs it.
  attrs.free_sizes = {}
  return syntax.sealed(func, attrs)
end

local function check_distinct(what, names)
  local seen = {}
  for _, name in ipairs(names) do
    if seen[name] then errors.raise("two of main's %s are called '%s'", what, name) end
    seen[name] = true
  end
end

local function check_names(main)
  local result, names = types.of_function(main).result, main.attrs.output_names
  local count = syntax.kind(result) == "TupleType" and #result.fields or 1
  if names and (type(names) ~= "table" or #names ~= count) then
    errors.raise("main's output_names must list one name for each output, and it has %d", count)
  end
  check_distinct("outputs", names or {})
  check_distinct("inputs", lists.map(main.params, function(param) return param.name end))
end

---@param module tvm.Module
---@param optimize fun(graphs: tvm.Module): tvm.Module It gets plain graphs only.
---@return tvm.Module
return function(module, optimize)
  check_names(module.functions.main)
  local prune = RemoveUnusedFunctions()
  module = prune(with_graphs_inlined(prune(module)))
  local plain, functions = as_graph(module), module.functions
  if plain then return optimize(plain) end
  local bodies, callers, graphs = {}, {}, {}
  for name, func in pairs(functions) do
    local count = 0
    bodies[name] = regions(blocks.of(func), { has_no_constants = true })
    blocks.each(bodies[name], function(statement)
      if statement.kind ~= "Sealed" then return end
      count = count + 1
      local own = ("%s_%d"):format(name, count)
      callers[own], graphs[own] = statement, sealed(statement.func)
    end)
  end
  local optimized = optimize(make.module(graphs)).functions
  for name, caller in pairs(callers) do caller.func = optimized[name] end
  for name, block in pairs(bodies) do
    functions[name] = assemble.func(functions[name], block, always)
  end
  return graph.with_functions(module, functions)
end
