-- A recursive network over a tree: as one Relay program, beside Lua's own recursion around a
-- tvm.jit function for each node.

local outputs = require("bench.outputs")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local PROGRAM = [[
  type Node { Leaf(Tensor[(WIDTH,), float32]), Pair(Node, Node) }
  def @main(%tree: Node, %w: Tensor[(WIDTH, 2 * WIDTH), float32]) {
    let %encode = fn(%node) {
      match (%node) {
        Leaf(%x) => %x,
        Pair(%a, %b) => tanh(nn.dense(concatenate(%encode(%a), %encode(%b)), %w)),
      }
    };
    %encode(%tree)
  }]]

local function tree_of(depth, width)
  if depth == 0 then return { tag = "Leaf", nd.random({ width }, { seed = 1 }) } end
  return { tag = "Pair", tree_of(depth - 1, width), tree_of(depth - 1, width) }
end

local function sides(width)
  local w, tree = nd.random({ width, 2 * width }, { low = -0.1, high = 0.1 }), tree_of(8, width)
  local model = relay.build(relay.parse((PROGRAM:gsub("WIDTH", width))), { params = { w = w } })
  local join = tvm.jit(function(a, b)
    return relay.tanh(relay.nn.dense(relay.concatenate({ a, b }), w))
  end)
  local function encode(node)
    return node.tag == "Leaf" and node[1] or join(encode(node[1]), encode(node[2]))
  end
  outputs.check("the root", model(tree), encode(tree):totable())
  local function side_of(run)
    return function(repeats)
      for _ = 1, repeats do run(tree) end
    end
  end
  return side_of(model), side_of(encode)
end

local suite = { title = "A recursive network over 256 leaves", peer = "Lua and `tvm.jit`" }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local function case(width)
    return { name = ("vectors of %d"):format(width), prepare = function()
      local ours, peer = sides(width)
      return function() return turns.measure(settings, ours, peer) end
    end }
  end
  return { case(16), case(128) }
end

return suite
