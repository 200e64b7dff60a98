-- Elementwise stages that read a tensor on several neighbouring lines.
--
-- A few lines are computed together, so that each vector of the tensor is loaded, or computed, once
-- for all of them. A light stage that is read in just that way then needs no memory.

local Formula = require("tvm.schedule.formula")
local arith = require("tvm.arith")
local ir = require("tvm.ir")
local te = require("tvm.te")

local MOST_READS, MOST_REACH = 5, 4

local stencil = { LINES_TOGETHER = 8 }

---How many lines apart two reads are, if they differ in nothing else.
local function lines_apart(a, b, line)
  if a.tensor ~= b.tensor or #a.indices < 2 then return nil end
  local apart
  for position, index in ipairs(a.indices) do
    local gap = te.constant_value(arith.simplify(index - b.indices[position]))
    if position == #a.indices - 1 and ir.mentions(index, line) then
      apart = gap and math.abs(gap) <= MOST_REACH and math.abs(gap)
    elseif gap ~= 0 then
      return nil
    end
  end
  return apart
end

local function is_light(body)
  for _, kind in ipairs({ "Call", "Select", "Div", "Reduce" }) do
    if #ir.collect(body, kind) > 0 then return false end
  end
  return #ir.collect(body, "Read") <= MOST_READS ^ 2
end

---Whether a stage's lines should be computed together: each read is also made a line away.
---@param body tvm.Expr
---@param line tvm.Axis
---@return boolean
function stencil.shares_lines(body, line)
  local reads = ir.collect(body, "Read")
  if Formula.count({ line }) < stencil.LINES_TOGETHER or not is_light(body) then return false end
  local moving = Formula.separate(reads, function(read) return ir.mentions(read, line) end)
  for _, read in ipairs(moving) do
    local function is_neighbour(other) return lines_apart(read, other, line) == 1 end
    if #Formula.separate(moving, is_neighbour) == 0 then return false end
  end
  return #moving > 0
end

---Whether a stage costs little more when it is inlined into a reader that shares its lines.
---@param state tvm.Node
---@param reader tvm.Node
---@param reads tvm.Expr[] The reader's, of that stage.
---@return boolean
function stencil.absorbs(state, reader, reads)
  local line = #reader.axis > 1 and reader.axis[#reader.axis - 1]
  if not line or reader.host or #reads > MOST_READS or not is_light(state.body)
    or #ir.collect(state.body, "Read") > MOST_READS then
    return false
  end
  for _, read in ipairs(reads) do
    if not lines_apart(read, reads[1], line) then return false end
  end
  return stencil.shares_lines(reader.body, line)
end

return stencil
