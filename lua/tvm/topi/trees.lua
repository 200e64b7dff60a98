-- Decision trees.

local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local WALK = [[
  function(x, roots, nodes, splits, leaves)
    local function passes(value, node)
      local test, split = node[1], splits[node[2] ]
      if value ~= value and node[4] ~= 0 then return true end
      if test == 0 then return value <= split end
      if test == 1 then return value < split end
      if test == 2 then return value >= split end
      if test == 3 then return value > split end
      for place in range(node[2], node[3]) do
        if value == splits[place] then return test ~= 5 end
      end
      return test == 5
    end
    for row in parallel(#x) do
      for tree in range(#roots) do
        local at, depth = roots[tree], 0
        while at >= 0 do
          assert(depth < #nodes, "a tree has a cycle")
          local node = nodes[at]
          at, depth = passes(x[row][node[0] ], node) and node[5] or node[6], depth + 1
        end
        leaves[row][tree] = -1 - at
      end
    end
  end
]]

-- The leaf that each row of x reaches in each tree. A row of `nodes` is: the feature; the test, of
-- <=, <, >=, >, ==, ~= and "is among", from 0; the start and the end of its values in `splits`;
-- whether NaN passes; and where to go on passing and on failing, with -1 - n for leaf n.
operator.define("tree_leaves", {
  check = function(x, roots, nodes, splits)
    dtypes.expect("float", x, splits)
    dtypes.expect("integer", roots, nodes)
    shapes.expect(x, { false, false }, "the data")
    shapes.expect(roots, { false }, "roots")
    shapes.expect(nodes, { false, 7 }, "nodes")
    shapes.expect(splits, { false }, "splits")
  end,
  compute = function(x, roots, nodes, splits)
    return te.kernel({ x:dim(0), roots:dim(0) }, { x, roots, nodes, splits }, WALK,
      { name = "tree_leaves", dtype = "int64" })
  end,
})
