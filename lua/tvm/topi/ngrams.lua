-- Counting sequences of tokens.

local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local COUNT = [[
  function(tokens, grams, counts)
    local length = grams:dim(1)
    for row in parallel(#tokens) do
      for gram in range(#grams) do
        for step = 1, length > 1 and math.min(MOST_SKIPPED + 1, tokens:dim(1)) or 1 do
          for start in range(tokens:dim(1) - (length - 1) * step) do
            local same = 0
            while same < length and tokens[row][start + same * step] == grams[gram][same] do
              same = same + 1
            end
            if same == length then counts[row][gram] = counts[row][gram] + 1 end
          end
        end
      end
    end
  end
]]

-- How often each row of `grams` occurs in each row of `tokens`, with the same number of tokens, up
-- to `max_skip_count`, between each two of its own.
operator.define("count_ngrams", {
  attrs = { max_skip_count = 0 },
  check = function(tokens, grams)
    dtypes.expect("integer", tokens, grams)
    shapes.expect(tokens, { false, false }, "the tokens")
    shapes.expect(grams, { false, false }, "the n-grams")
  end,
  compute = function(tokens, grams, attrs)
    return te.kernel({ tokens:dim(0), grams:dim(0) }, { tokens, grams }, COUNT,
      { name = "count_ngrams", dtype = "int64", env = { MOST_SKIPPED = attrs.max_skip_count } })
  end,
})
