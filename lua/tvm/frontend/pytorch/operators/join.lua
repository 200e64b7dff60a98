-- PyTorch's operators that join, repeat, pad and rearrange.

local arith = require("tvm.arith")
local computed = require("tvm.frontend.common.computed")
local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local MOVES, SAME_SCALE = { quantized = "moves" }, { quantized = "same" }

local function promoted(node, parts)
  if #parts == 0 then errors.raise("there are no tensors") end
  return node:promote(parts)
end

---A vector with no elements may be joined with tensors of any rank.
local function concatenate(node, parts, axis)
  local kept = {}
  for _, part in ipairs(promoted(node, parts)) do
    if #part.shape ~= 1 or part.shape[1] ~= 0 then kept[#kept + 1] = part end
  end
  return #kept <= 1 and (kept[1] or parts[1]) or node:call("concatenate", kept, { axis = axis })
end

define("cat concat concatenate", "Tensor[] tensors, dim=0", concatenate, SAME_SCALE)

define("stack", "Tensor[] tensors, dim=0", function(node, parts, axis)
  return node:call("concatenate", lists.map(promoted(node, parts), function(part)
    return node:apply("expand_dims", part, { axis = axis })
  end), { axis = axis })
end)

for name, join in pairs({ cat = "concatenate", stack = "stack" }) do
  define(name, "Sequence tensors, dim=0", function(node, list, axis)
    return relay.sequence[join](list, axis, node.name)
  end)
end

local function with_rank(node, x, rank)
  return #x.shape >= rank and x or node:reshape(x, extents.padded(x.shape, rank))
end

for name, rank in pairs({ hstack = 1, vstack = 2 }) do
  define(name, "Tensor[] tensors", function(node, parts)
    parts = lists.map(promoted(node, parts), function(part) return with_rank(node, part, rank) end)
    return concatenate(node, parts, name == "hstack" and #parts[1].shape > 1 and 1 or 0)
  end)
end

define("repeat tile", "self, size[] repeats", function(node, x, counts)
  x = with_rank(node, x, #counts)
  return node:apply("tile", x, { reps = extents.padded(counts, #x.shape) })
end, { layout = true, quantized = "moves" })

---Each number from 0, as often as its count says.
local function repeated_places(node, counts, total)
  counts = node:cast(counts, "int64")
  total = total or node:read_sizes(node:apply("sum", counts))[1]
  local ends = node:apply("cumsum", counts)
  local has_ended = node:apply("less_equal", ends, node:reshape(node:range(total), { total, 1 }))
  return node:apply("sum", node:cast(has_ended, "int64"), { axis = 1 })
end

local function flat_unless(node, x, axis)
  return axis and x or node:reshape(x, { shapes.product(x.shape) })
end

define("repeat_interleave", "self, size repeats, int dim=None, *, size output_size=None",
  function(node, x, count, axis)
    return node:apply("repeat", flat_unless(node, x, axis), { repeats = count, axis = axis })
  end)

define("repeat_interleave", "self, repeats, int dim=None, *, size output_size=None",
  function(node, x, counts, axis, total)
    x = flat_unless(node, x, axis)
    counts = node:broadcast(counts, { x:dim(axis or 0) })
    return node:apply("take", x, repeated_places(node, counts, total), { axis = axis })
  end)

define("repeat_interleave", "repeats, *, size output_size=None", repeated_places)

define("flip", "self, int[] dims", function(node, x, axes)
  return node:apply("flip", x, { axis = axes })
end)

define("roll", "self, offset[] shifts, int[] dims=[]", function(node, x, shifts, axes)
  local ops, rolled = node:composer(), flat_unless(node, x, axes[1])
  if #shifts ~= math.max(#axes, 1) then errors.raise("there must be a shift for each axis") end
  for number, shift in ipairs(shifts) do
    local axis = axes[number] or 0
    local length = rolled:dim(axis)
    local tail = length == 0 and 0 or arith.simplify(shift % length)
    local parts = tail ~= 0 and node:split(rolled, axis, { length - tail, tail })
    if parts then rolled = ops:join({ parts[2], parts[1] }, axis) end
  end
  return axes[1] and rolled or node:reshape(rolled, x.shape)
end)

local PAD_MODES = {
  constant = "constant",
  reflect = "reflect",
  replicate = "edge",
  circular = "wrap",
}

---The amounts start with those of the last axis.
local function pad(node, x, amounts, mode, fill)
  local rank = #x.shape
  local attrs = { pad_before = {}, pad_after = {} }
  attrs.pad_mode = PAD_MODES[mode] or errors.raise("there is no padding mode '%s'", mode)
  if #amounts % 2 == 1 or #amounts > 2 * rank then
    errors.raise("%d amounts do not fit a tensor of rank %d", #amounts, rank)
  end
  for position = 1, rank do
    attrs.pad_before[position] = amounts[2 * (rank - position) + 1] or 0
    attrs.pad_after[position] = amounts[2 * (rank - position) + 2] or 0
  end
  return computed.pad(node, x, attrs, fill and node:value(fill, x.dtype) or nil)
end

define("pad", "self, offset[] pad, mode='constant', Scalar value=None", pad, SAME_SCALE)

define("constant_pad_nd", "self, offset[] pad, Scalar value=0", function(node, x, amounts, fill)
  return pad(node, x, amounts, "constant", fill)
end, SAME_SCALE)

for name, mode in pairs({ reflection = "reflect", replication = "replicate" }) do
  define(("%s_pad1d %s_pad2d %s_pad3d"):format(name, name, name), "self, offset[] padding",
    function(node, x, amounts)
      return pad(node, x, amounts, mode)
    end, MOVES)
end

for name,
  op in pairs({ pixel_shuffle = "nn.depth_to_space", pixel_unshuffle = "nn.space_to_depth" }) do
  define(name, "self, int factor", function(node, x, factor)
    local batch = shapes.slice(x.shape, 1, #x.shape - 3)
    local images = #batch == 1 and x
      or node:reshape(x, { shapes.product(batch), x:dim(-3), x:dim(-2), x:dim(-1) })
    local result = node:apply(op, images, { block_size = factor, mode = "CRD" })
    return #batch == 1 and result
      or node:reshape(result, lists.join(batch, shapes.slice(result.shape, 2)))
  end, MOVES)
end

define("channel_shuffle", "self, int groups", function(node, x, groups)
  local grouped = node:reshape(x, lists.join({ x:dim(0), groups, -1 }, shapes.slice(x.shape, 3)))
  return node:reshape(node:swap(grouped, 1, 2), x.shape)
end, MOVES)

define("meshgrid", "Tensor[] tensors, *, indexing='ij'", function(node, vectors, indexing)
  local axes, shape, grids = {}, {}, {}
  for number, vector in ipairs(vectors) do
    axes[number] = indexing == "xy" and #vectors > 1 and number <= 2 and 3 - number or number
    shape[axes[number]] = shapes.product(vector.shape)
  end
  for number, vector in ipairs(vectors) do
    local line = node:composer():along(flat_unless(node, vector), axes[number] - 1, #shape)
    grids[number] = node:broadcast(line, shape)
  end
  return grids
end, { view = "unknown" })

define("broadcast_tensors", "Tensor[] tensors", function(node, parts)
  local shape = {}
  for _, part in ipairs(parts) do shape = node:common_shape(shape, part.shape) end
  return lists.map(parts, function(part) return node:broadcast(part, shape) end)
end, { view = "unknown" })

for name, is_upper in pairs({ triu = true, tril = false }) do
  define(name, "self, index diagonal=0", function(node, x, diagonal)
    return node:apply("trilu", x, node:value(diagonal, "int64"), { upper = is_upper })
  end)
end
