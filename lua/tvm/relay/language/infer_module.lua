-- Give every expression and variable of a module its type, or raise the first type error.
--
--   before:  def @first(%l) { match? (%l) { Cons(%x, _) => %x } }
--   after:   def @first[A](%l: List[A]) -> A { match? (%l) { Cons(%x: A, _) => %x } }
--
-- A function that turns out to be a plain graph of tensors loses `is_program`.

local call_graph = require("tvm.relay.language.call_graph")
local calls = require("tvm.relay.language.calls")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local kinds = require("tvm.relay.language.kinds")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local new_inference = require("tvm.relay.language.infer")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")
local unify = require("tvm.relay.language.unify")

local function letter(number)
  local round = number // 26
  return string.char(65 + number % 26) .. (round > 0 and round or "")
end

---What is still open in a signature may be any type.
local function generalize(header, inference)
  local params, is_listed, is_taken, number = {}, {}, inference.module.types or {}, 0
  for symbol in pairs(inference.type_scopes.owners) do is_taken[symbol] = true end
  local function add(symbol)
    if not is_listed[symbol] then params[#params + 1] = types.var(symbol) end
    is_listed[symbol], is_taken[symbol] = true, true
  end
  for _, param in ipairs(header.type_params or {}) do add(param.symbol) end
  unify.each(header, function(term)
    if term.tag == "TypeVar" then add(term.symbol) end
  end)
  unify.each(header, function(term)
    if term.tag ~= "hole" then return end
    while is_taken[letter(number)] do number = number + 1 end
    term.link = { tag = "TypeVar", symbol = letter(number), parts = {} }
    add(letter(number))
  end)
  header.type_params = params[1] and params or nil
end

local function as_plain_graph(func, has_control)
  local attrs, body = func.attrs, func.body
  if attrs.type_params or not ir.structural_equal(attrs.result_type, body.type) then return func end
  if make.is_tuple(body) and syntax.kind(body) ~= "Tuple" then
    body = make.tuple(make.items(body))
  end
  attrs.is_program, attrs.result_type, attrs.has_control = nil, nil, has_control
  return func:with({ body = body, attrs = attrs })
end

local function is_graph_type(node)
  return syntax.kind(node) == "TensorType" or (types.is_single(node) and not types.extents(node))
end

local function is_graph_value(value, is_root)
  local kind = syntax.kind(value)
  if kind == "Item" then return syntax.kind(value.tuple) ~= "Tuple" end
  if kind ~= "Tuple" then return syntax.IS_PRIMITIVE[kind] and kind ~= "OpenCall" end
  for _, field in ipairs(value.fields) do
    if not is_graph_type(field.type) then return false end
  end
  return is_root
end

local function typed_function(func, inference)
  local typed, is_plain, has_control = {}, true, nil
  local function type_of(node) return unify.node(inference.terms[node], types.UNIT) end
  local function typed_var(var)
    if not typed[var] then
      local found = type_of(var)
      typed[var] = ir.structural_equal(found, var.type) and var or make.var_of_type(var.name, found)
    end
    return typed[var]
  end
  local function look_up(node)
    local kind = syntax.kind(node)
    is_plain = is_plain and kind ~= "GlobalVar" and kind ~= "Constructor"
    return kind == "GraphVar" and typed_var(node) or typed[node] or node
  end
  local function with_signature(own, body)
    local signature = type_of(own)
    return syntax.function_like(own, lists.map(own.params, typed_var), body,
      { result_type = signature.result, type_params = inference.terms[own].type_params or false })
  end
  local function rebuild(node, kind, children)
    if kind == "Closure" and children[1] then
      local fields = { func = with_signature(node.func, children[1]), name = node.name }
      return syntax.make(kind, fields, type_of(node))
    end
    local rebuilt = kind ~= "OpenCall" and syntax.rebuild(node, children, typed_var, type_of(node))
    if rebuilt and syntax.kind(rebuilt) ~= "OpenCall" then return rebuilt end
    return calls.typed(node, children, type_of(node))
  end
  syntax.walk(func.body, { leave = function(node, children)
    typed[node] = calls.number_of(node)
    if typed[node] then return end
    typed[node] = rebuild(node, syntax.kind(node), lists.map(children, look_up))
    is_plain = is_plain and is_graph_value(typed[node], rawequal(node, func.body))
    has_control = has_control or graph.is_control(typed[node]) or nil
  end })
  local result = with_signature(func, look_up(func.body))
  for _, param in ipairs(result.params) do is_plain = is_plain and is_graph_type(param.type) end
  return is_plain and as_plain_graph(result, has_control) or result
end

local function is_complete(signature) return #ir.collect(signature, "IncompleteType") == 0 end

---For each function that inference has made, what it relied on. Equal signatures give it again.
local relied_on = setmetatable({}, { __mode = "k" })

local function context_of(name, module, calls_of, signatures)
  local context = { module.types or {} } ---@type any[]
  for _, callee in ipairs(calls_of:callees(name)) do
    context[#context + 1] = signatures[callee] or types.INCOMPLETE
  end
  return ir.make("Module", { functions = context })
end

local function infer_group(group, functions, shared, calls_of)
  local inference, pending = new_inference(shared, graph.look_up(group, functions)), {}
  for _, name in ipairs(group) do
    local func, known = functions[name], relied_on[functions[name]]
    local is_current = known
      and ir.structural_equal(known, context_of(name, shared.module, calls_of, shared.signatures))
    if func.attrs.is_program and not is_current then
      inference.place = inference:place_of(name)
      pending[#pending + 1], inference.headers[name] = name, inference:header(func)
    end
  end
  for _, name in ipairs(pending) do inference:visit(name, functions[name]) end
  inference:finish()
  for _, name in ipairs(pending) do generalize(inference.headers[name], inference) end
  for _, name in ipairs(pending) do
    functions[name] = typed_function(functions[name], inference)
    shared.signatures[name] = types.of_function(functions[name])
  end
  for _, name in ipairs(pending) do
    relied_on[functions[name]] = context_of(name, shared.module, calls_of, shared.signatures)
  end
end

---@param module tvm.Module
---@param places? table<string, string> Of its functions, for errors.
---@return tvm.Module
return function(module, places)
  local functions, signatures, has_program = module.functions, {}, false
  for name, data in pairs(module.types or {}) do
    local problem = kinds.problem_of_data(data, module)
    if problem then errors.raise("type %s: %s", name, problem) end
  end
  for name, func in pairs(functions) do
    has_program = has_program or func.attrs.is_program
    local signature = types.of_function(func)
    signatures[name] = is_complete(signature) and signature or nil
  end
  local constructors = types.constructors(module)
  if not has_program then return module end
  local calls_of = call_graph(module)
  for _, group in ipairs(calls_of.groups) do
    local shared = { module = module, constructors = constructors, signatures = signatures }
    shared.places = places or {}
    infer_group(group, functions, shared, calls_of)
  end
  return module:with({ functions = functions })
end
