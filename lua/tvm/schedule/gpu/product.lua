-- A sum of products, seen as a batch of matrix products: dense, matmul, or a convolution whose
-- matrices are only index arithmetic.
--
--   before:  out(n, y, x, o) = relu(sum(data(n, y + r, x + s, c) * weight(o, r, s, c)))
--   after:   left(k, row), right(k, column)      padded with zeros to whole tiles
--            product(row, column) = sum(left(k, row) * right(k, column))
--            out(n, y, x, o) = relu(product((n * height + y) * width + x, o))
--
-- So the innermost loops have no guard, whatever the sizes.

local Formula = require("tvm.schedule.formula")
local arith = require("tvm.arith")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local plugin = require("tvm.plugin")
local te = require("tvm.te")
local threads = require("tvm.schedule.gpu.threads")

local LEAST_EXTENT = 8

---@class tvm.GpuFactor
---@field value tvm.Expr
---@field lines tvm.Axis[] The rows or the columns of the result, which only this factor has.

---@class tvm.GpuProduct
---@field formula tvm.Formula
---@field batch tvm.Axis[]
---@field left tvm.GpuFactor
---@field right tvm.GpuFactor
---@field meanings? table<tvm.Axis, tvm.Expr> Of those axes that are not the stage's own.
local Product = {}
Product.__index = Product

local function new_axis(name, extent)
  return ir.make("Var",
    { name = name, role = "spatial", dtype = "int64", min = 0, extent = extent })
end

---Those of the axes that only this factor has. An open one can only be the first.
local function lines_of(axes, value, other)
  local lines = {}
  for _, axis in ipairs(axes) do
    if ir.mentions(value, axis) and not ir.mentions(other, axis) then
      if not Formula.constant_extent(axis) then lines = {} end
      lines[#lines + 1] = axis
    end
  end
  return lines
end

---A grouped convolution's data sees only the group of a channel. That is then an axis of the batch,
---and the channel within it one of the columns.
---@return tvm.Axis[] axes
---@return tvm.Expr source In terms of those.
---@return table<tvm.Axis, tvm.Expr>? meanings Of the new axes, in terms of the stage's own.
local function split_groups(formula)
  local source = formula.reduce.source
  for _, division in ipairs(ir.collect(source, "FloorDiv")) do
    local channel, size = division.a, te.constant_value(division.b) or 0
    local others = Formula.without(formula.axes, { channel })
    local extent = #others < #formula.axes and Formula.constant_extent(channel)
    if extent and size >= LEAST_EXTENT and extent % size == 0 and ir.mentions(source.a, channel)
      and ir.mentions(source.b, channel) then
      local group, member = new_axis("group", extent // size), new_axis("member", size)
      return lists.join(others, { group, member }),
        arith.simplify(ir.substitute(source, { [channel] = group * size + member })),
        { [group] = channel // size, [member] = channel % size }
    end
  end
  return formula.axes, source
end

---@param formula tvm.Formula
---@return tvm.GpuProduct?
function Product.find(formula)
  local reduce = assert(formula.reduce)
  if ir.kind(reduce.source) ~= "Mul" or #formula.stage:state().outputs > 1 then return nil end
  local plain_sum = te.sum(reduce.source, { axis = reduce.axis })
  if not ir.structural_equal(reduce.reducer, plain_sum.reducer) then return nil end
  local axes, source, meanings = split_groups(formula)
  if ir.kind(source) ~= "Mul" then return nil end
  local left = { value = source.a, lines = lines_of(axes, source.a, source.b) }
  local right = { value = source.b, lines = lines_of(axes, source.b, source.a) }
  for _, side in ipairs({ left.lines, right.lines, formula.reduce_axes }) do
    if Formula.count(side) < LEAST_EXTENT then return nil end
  end
  if rawequal(left.lines[#left.lines], axes[#axes]) then left, right = right, left end
  local batch = Formula.without(axes, lists.join(left.lines, right.lines))
  return setmetatable(
    { formula = formula, batch = batch, left = left, right = right, meanings = meanings }, Product)
end

local function extent_of(axes)
  local extent = te.const(1)
  for _, axis in ipairs(axes) do extent = extent * axis.extent end
  return arith.simplify(extent)
end

local function rounded_up(extent, unit)
  return arith.simplify((extent + unit - 1) // unit * unit)
end

local function copies(axes)
  return lists.map(axes, function(axis) return new_axis(axis.name, axis.extent) end)
end

local function flat_index(axes)
  local index = te.const(0)
  for _, axis in ipairs(axes) do index = index * axis.extent + axis end
  return index
end

local function unflatten(values, axes, index)
  for position = #axes, 1, -1 do
    local axis = axes[position]
    values[axis] = axis.min + (position > 1 and index % axis.extent or index)
    index = index // axis.extent
  end
end

local function read(tensor, ...) return tensor(table.unpack(lists.join(...))) end

---@return tvm.Stage
function Product:add_stage(name, axes, body)
  local stage = self.formula.stage
  local full_name = ("%s_%s"):format(stage.tensor.name, name)
  return stage.schedule[plugin["te.add_stage"](stage.schedule, stage.tensor, full_name, axes, body)]
end

---The direction in which a factor is best loaded.
---@param factor tvm.GpuFactor
---@return boolean is_along_terms
---@return integer width Of its vectors.
function Product:direction(factor)
  local terms, line = self.formula.reduce_axes, factor.lines[#factor.lines]
  local first = ir.collect(factor.value, "Read")[1]
  local is_along_terms = not first or Formula.lane_stride(first, line, 2) ~= 1
  local axis = is_along_terms and terms[#terms] or line
  local extent = Formula.constant_extent(axis) or 1
  return is_along_terms, threads.width(self.formula.target, factor.value, axis, extent)
end

---A factor as a matrix.
---@class tvm.GpuMatrix
---@field stage tvm.Stage
---@field read fun(batch: tvm.Expr[], term: tvm.Expr, line: tvm.Expr): tvm.Expr
---@field fetched tvm.Axis[] Its last two axes, in the order in which to load them.
---@field width integer

---@return tvm.GpuMatrix
function Product:add_matrix(name, factor, line_unit, term_count, has_terms_last)
  local state, values = self.formula.stage:state(), {}
  local terms = self.formula.reduce_axes
  for _, axis in ipairs(lists.join(state.axis, state.reduce_axis)) do values[axis] = axis.min end
  local batch = copies(self.batch)
  for position, axis in ipairs(self.batch) do values[axis] = batch[position] end
  local line = new_axis("line", rounded_up(extent_of(factor.lines), line_unit))
  local term = new_axis("term", term_count)
  unflatten(values, factor.lines, line)
  unflatten(values, terms, term)
  local is_inside = te.all(line:lt(extent_of(factor.lines)), term:lt(extent_of(terms)))
  local body = te.if_then_else(is_inside, ir.substitute(factor.value, values), 0)
  local function arranged(k, i) return has_terms_last and { i, k } or { k, i } end
  local stage = self:add_stage(name, lists.join(batch, arranged(term, line)), body)
  local is_along_terms, width = self:direction(factor)
  return {
    stage = stage, width = width, fetched = is_along_terms and { line, term } or { term, line },
    read = function(outer, k, i) return read(stage.tensor, outer, arranged(k, i)) end,
  }
end

---@class tvm.GpuTiling
---@field rows integer Of a block's tile, and likewise the next two.
---@field columns integer
---@field depth integer
---@field parts integer How many blocks share each tile's terms.
---@field has_terms_last? boolean[] In the left matrix, and in the right.

---What is left to schedule.
---@class tvm.GpuMatrices
---@field left tvm.GpuMatrix
---@field right tvm.GpuMatrix
---@field product tvm.Stage Its last two axes are the row and the column.
---@field host tvm.Stage It reads the product: the result, or sums that the result then reads.
---@field batch tvm.Axis[] The host's axes, and likewise the next two.
---@field rows tvm.Axis[]
---@field columns tvm.Axis[]

---@param tiling tvm.GpuTiling
---@return tvm.GpuMatrices
function Product:restate(tiling)
  local stage, dtype = self.formula.stage, self.formula.reduce.dtype
  local all_terms = rounded_up(extent_of(self.formula.reduce_axes), tiling.depth * tiling.parts)
  local layouts = tiling.has_terms_last or {}
  local left = self:add_matrix("left", self.left, tiling.rows, all_terms, layouts[1])
  local right = self:add_matrix("right", self.right, tiling.columns, all_terms, layouts[2])

  local height, width = extent_of(self.left.lines), extent_of(self.right.lines)
  local part, batch = new_axis("part", tiling.parts), copies(self.batch)
  local row = new_axis("row", rounded_up(height, tiling.rows))
  local column = new_axis("column", rounded_up(width, tiling.columns))
  local k = te.reduce_axis({ 0, arith.simplify(all_terms // tiling.parts) })
  local term = part * k.extent + k
  local a, b = left.read(batch, term, row), right.read(batch, term, column)
  local product = self:add_stage("product", lists.join({ part }, batch, { row, column }),
    te.sum(a:astype(dtype) * b:astype(dtype), { axis = k }))

  local matrices = { left = left, right = right, product = product, host = stage,
    batch = self.batch, rows = self.left.lines, columns = self.right.lines }
  local place =
    lists.join(self.batch, { flat_index(self.left.lines), flat_index(self.right.lines) })
  local total = read(product.tensor, { 0 }, place)
  if tiling.parts > 1 or self.meanings then
    matrices.batch = copies(lists.join({ part }, batch))
    matrices.rows, matrices.columns = { new_axis("row", height) }, { new_axis("column", width) }
    local axes = lists.join(matrices.batch, matrices.rows, matrices.columns)
    matrices.host = self:add_stage("partial", axes, read(product.tensor, axes))
    local each = te.reduce_axis({ 0, tiling.parts }, { name = "part" })
    total = te.sum(read(matrices.host.tensor, { each }, place), { axis = each })
  end
  plugin["te.restate"](stage.schedule, stage.tensor, ir.substitute(total, self.meanings or {}))
  return matrices
end

return Product
