-- Nests: a statement, and the loops directly around it that make a box.

local statements = require("vta.passes.statements")
local tvm = require("tvm")

local arith, ir, tir = tvm.arith, tvm.ir, tvm.tir

---@class vta.Loop
---@field var tvm.Expr It counts from 0.
---@field extent tvm.Dim At least 0, and the same in each trip of the nest's other loops.

---@class vta.Nest
---@field loops vta.Loop[] Outermost first.
---@field body tvm.Node

local nests = {}

local function moves_with(loop, loops)
  for _, outer in ipairs(loops) do
    if ir.mentions(loop.min, outer.var) or ir.mentions(loop.extent, outer.var) then return true end
  end
  return false
end

---@return vta.Nest
local function nest_at(statement)
  local loops, shifts = {}, {}
  while ir.kind(statement) == "For" and not moves_with(statement, loops) do
    local extent = arith.simplify(tir.max(statement.extent, 0))
    loops[#loops + 1] = { var = statement.var, extent = extent }
    if tir.constant_value(statement.min) ~= 0 then
      shifts[statement.var] = statement.var + statement.min
    end
    statement = statement.body
  end
  return { loops = loops, body = ir.substitute(statement, shifts) }
end

---Replace the largest nests around statements of one kind.
---@param root tvm.Node
---@param kind string
---@param replace fun(nest: vta.Nest, around: tvm.Node[]): tvm.Node? It also gets the statements
---around the nest, outermost first, and gives nothing to keep it.
---@return tvm.Node
function nests.rewrite(root, kind, replace)
  local around = {}
  local function visit(statement)
    local nest = nest_at(statement)
    if ir.kind(nest.body) == kind then return replace(nest, around) or statement end
    table.insert(around, statement)
    local result = statements.map(statement, visit)
    table.remove(around)
    return result
  end
  return visit(root)
end

---@param loops vta.Loop[]
---@param body tvm.Node
---@return tvm.Node
function nests.build(loops, body)
  for i = #loops, 1, -1 do
    body = ir.make("For", { var = loops[i].var, min = 0, extent = loops[i].extent, body = body })
  end
  return body
end

---@param buffer tvm.Node
---@return tvm.Dim numbers
function nests.size(buffer)
  local count = 1
  for _, extent in ipairs(buffer.shape) do count = count * extent end
  return count
end

---How many numbers of a compact buffer come before the one that a Load or a Store names.
---@param access tvm.Node
---@return tvm.Expr
function nests.offset(access)
  local offset, shape = tir.const(0, "int64"), access.buffer.shape
  for axis, index in ipairs(access.indices) do offset = offset * shape[axis] + index end
  return offset
end

---The offset of an access in the first trip of some loops, and how far a trip of each moves it.
---@param access tvm.Node A Load or a Store.
---@param loops vta.Loop[]
---@return tvm.Dim start
---@return integer[] strides
function nests.strides(access, loops)
  local vars = {}
  for i, loop in ipairs(loops) do vars[i] = loop.var end
  local terms = arith.detect_linear_equation(nests.offset(access), vars)
  for i, var in ipairs(vars) do
    if math.type(terms[i]) ~= "integer" then
      statements.refuse("the loop '%s' must move through '%s' in constant steps", var.name,
        access.buffer.name)
    end
  end
  return table.remove(terms), terms
end

---A count of numbers, as one of whole elements.
---@param count tvm.Dim
---@param lanes integer The numbers in an element.
---@param buffer tvm.Node For the message.
---@return tvm.Dim
function nests.in_elements(count, lanes, buffer)
  local set = arith.Analyzer():modular_set(tir.convert(count))
  if set.coeff % lanes ~= 0 or set.base % lanes ~= 0 then
    statements.refuse("'%s' must be used in whole elements of %d numbers, but %s is not a multiple "
      .. "of that; give it last axes that hold one element", buffer.name, lanes, count)
  end
  return count // lanes
end

return nests
