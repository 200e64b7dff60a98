-- `tir.parse`: from the text of a function of loops, as csrc/ir/print/stmt.c writes it, back to IR.

local errors = require("tvm.runtime.errors")
local expressions = require("tvm.script.printed_expressions")
local grammar = require("tvm.script.grammar")
local ir = require("tvm.ir")
local printed_threads = require("tvm.script.printed_threads")
local tir = require("tvm.tir")

local each, expect, read, text_of =
  expressions.each, expressions.expect, expressions.read, expressions.text

local printed = {}

local read_block

---- Buffers ----

---From `float32[n, 4]`, and then any of `strides[s, 1]`, `scope["local"]` and `"local"`.
local function read_buffer(reader, name, annotations, may_declare)
  local fields = { name = expressions.label(name) } ---@type table<string, any>
  expect(annotations[1], "Index", "a type, such as float32[n, 4]")
  for position, annotation in ipairs(annotations) do
    local word = annotation.tag == "Index" and annotation.target.name
    if position == 1 or word == "strides" then
      reader.free_role = may_declare and (position == 1 and "size" or "scalar") or nil
      fields[position == 1 and "shape" or "strides"] = each(reader, annotation.keys)
      fields.dtype, reader.free_role = fields.dtype or word, nil
    else
      fields.scope = text_of(word == "scope" and annotation.keys[1] or annotation)
    end
  end
  return ir.make("Buffer", fields)
end

---- Statements that are written as calls ----

---@type table<string, fun(reader: tvm.PrintedReader, arguments: tvm.Syntax[]): tvm.Node>
local calls = setmetatable({}, { __index = printed_threads })

function calls.atomic_add(reader, arguments)
  local buffer, indices = read(reader, arguments[1]), each(reader, arguments, 2, #arguments - 1)
  local value = read(reader, arguments[#arguments], buffer.dtype)
  return ir.make("AtomicAdd", { buffer = buffer, indices = indices, value = value })
end

function calls.check(reader, arguments)
  return ir.make("Assert", {
    condition = read(reader, arguments[1]), message = text_of(arguments[2]),
    culprits = each(reader, arguments, 3),
  })
end

function calls.call_packed(reader, arguments)
  return ir.make("CallPacked", { name = text_of(arguments[1]), args = each(reader, arguments, 2) })
end

function calls.evaluate(reader, arguments)
  return ir.make("Evaluate", { value = read(reader, arguments[1]) })
end

function calls.prefetch(reader, arguments)
  local load = read(reader, expect(arguments[1], "Index", "an element"))
  local locality = expressions.integer(arguments[2])
  return ir.make("Prefetch", { buffer = load.buffer, indices = load.indices, locality = locality })
end

---Calls that a `do` block follows.
---@type table<string, fun(reader: tvm.PrintedReader, arguments: tvm.Syntax[], body: any): tvm.Node>
local headings = {}

function headings.specialize(reader, arguments, body)
  return ir.make("Specialize", { conditions = each(reader, arguments), body = body })
end

function headings.pragma(reader, arguments, body)
  local value = expressions.plain_value(reader, arguments[2])
  return ir.make("Pragma", { key = text_of(arguments[1]), value = value, body = body })
end

---Such as "range", or "threadIdx.x".
local function name_of(callee)
  local owner = callee.tag == "Field" and callee.target.name
  return owner and owner .. "." .. callee.name or callee.name
end

---The name and the arguments, if the syntax is a call, or a statement that is one.
local function called(syntax)
  local call = syntax and (syntax.call or syntax)
  if call and call.tag == "Call" then return name_of(call.target), call.arguments end
end

---- Statements ----

---@type table<string, fun(reader: tvm.PrintedReader, syntax: tvm.Syntax): tvm.Node>
local readers = {}

function readers.Evaluate(reader, statement)
  local name, arguments = called(statement)
  if not calls[name] then errors.raise("expected a statement") end
  return calls[name](reader, arguments)
end

function readers.Assign(reader, statement)
  local load = read(reader, statement.targets[1])
  if ir.kind(load) ~= "Load" or #statement.targets > 1 or #statement.values > 1 then
    errors.raise("an assignment is of one value to one element")
  end
  return ir.make("Store", {
    buffer = load.buffer, indices = load.indices, predicate = load.predicate,
    value = read(reader, statement.values[1], load.dtype),
  })
end

function readers.Do(reader, statement) return read_block(reader, statement.body) end

function readers.If(reader, statement)
  return ir.make("If", {
    condition = read(reader, statement.condition),
    if_true = read_block(reader, statement.if_true),
    if_false = statement.if_false and read_block(reader, statement.if_false),
  })
end

function readers.While(reader, loop)
  local condition = read(reader, loop.condition)
  return ir.make("While", { condition = condition, body = read_block(reader, loop.body) })
end

---The printer writes the end of a range as `min + extent`, with constants folded.
local function extent_of(min, stop)
  if tir.constant_value(min) == 0 then return stop end
  if ir.structural_equal(min, stop) then return 0 end
  return ir.kind(stop) == "Add" and ir.structural_equal(stop.a, min) and stop.b or stop - min
end

function readers.ForIn(reader, loop)
  local kind, arguments = called(loop.iterators[1])
  if not kind or #arguments > 2 then errors.raise("expected a range, such as range(n)") end
  local min = #arguments == 2 and read(reader, arguments[1]) or tir.const(0)
  local extent, name = extent_of(min, read(reader, arguments[#arguments])), loop.variables[1].name
  local var = expressions.var(reader, name, "int64")
  local function read_body() return read_block(reader, loop.body) end
  return ir.make("For", {
    var = var, min = min, extent = extent, kind = kind == "range" and "serial" or kind,
    body = expressions.with_name(reader, name, var, read_body),
  })
end

local function read_local(reader, statement, read_rest)
  if #statement.variables ~= 1 or #statement.values ~= 1 then
    errors.raise("a local has one name and one value")
  end
  local name, callee, arguments = statement.variables[1].name, called(statement.values[1])
  if callee == "allocate" then
    local buffer = read_buffer(reader, name, arguments, false)
    local body = expressions.with_name(reader, name, buffer, read_rest)
    return ir.make("Allocate", { buffer = buffer, body = body })
  end
  local value = read(reader, statement.values[1])
  local var = expressions.var(reader, name, value.dtype)
  local body = expressions.with_name(reader, name, var, read_rest)
  return ir.make("Let", { var = var, value = value, body = body })
end

function read_block(reader, block, first)
  local statements, position = {}, first or 1
  while block[position] do
    local statement = block[position]
    local name, arguments = called(statement)
    reader.line, position = statement.line, position + 1
    if statement.tag == "Local" then
      table.insert(statements,
        read_local(reader, statement, function() return read_block(reader, block, position) end))
      break
    elseif headings[name] then
      local body = readers.Do(reader, expect(block[position], "Do", "'do' after " .. name))
      table.insert(statements, headings[name](reader, arguments, body))
      position = position + 1
    else
      table.insert(statements, (readers[statement.tag] or readers.Evaluate)(reader, statement))
    end
  end
  return ir.make("Seq", { statements = statements })
end

---- The function ----

---Scalars come first, since a shape may mention one that is declared after it.
local function read_params(reader, declarations)
  local params = {}
  for i, declaration in ipairs(declarations) do
    if not declaration.annotations then
      errors.raise("each parameter needs a type, as in 'A: float32[n]'")
    end
    local annotation = declaration.annotations[1]
    if annotation.tag == "Name" then
      local is_size = annotation.name == "size"
      params[i] = expressions.var(reader, declaration.name, is_size and "int64" or annotation.name,
        is_size and "size" or nil)
      reader.names[declaration.name] = params[i]
    end
  end
  for i, declaration in ipairs(declarations) do
    params[i] = params[i] or read_buffer(reader, declaration.name, declaration.annotations, true)
    reader.names[declaration.name] = params[i]
  end
  return params
end

local function read_function(reader, statements)
  if #statements > 1 then errors.raise("expected one function") end
  local definition = expect(statements[1], "GlobalFunction", "a function")
  local params, block = read_params(reader, definition.value.parameters), definition.value.body
  local requirements, in_place, position = {}, {}, 1
  while true do
    local name, arguments = called(block[position])
    if name == "assert" then
      local fields = { condition = read(reader, arguments[1]), message = text_of(arguments[2]) }
      table.insert(requirements, ir.make("Requirement", fields))
    elseif name == "may_overwrite" then
      local fields = { output = read(reader, arguments[1]), input = read(reader, arguments[2]) }
      table.insert(in_place, ir.make("InPlace", fields))
    else
      return ir.make("PrimFunc", {
        name = expressions.label(definition.name or ""), params = params, in_place = in_place,
        requirements = requirements, body = read_block(reader, block, position),
      })
    end
    position = position + 1
  end
end

---The function that `tostring` printed. Its sizes are variables of its own.
---@param text string
---@return tvm.Node
function printed.parse(text)
  if type(text) ~= "string" then
    errors.raise("tir.parse: expected the text of a function, not %s", errors.describe(text))
  end
  local statements = grammar.parse(grammar.without_mark(text), "printed", "loops")
  local reader = { names = {}, line = 1 }
  local is_read, func = pcall(read_function, reader, statements)
  if not is_read then grammar.refuse("loops", reader.line, "%s", errors.message(func)) end
  return func
end

return printed
