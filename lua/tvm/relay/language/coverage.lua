-- The values that no clause of a match takes, as patterns.
--
--   match (l) { Nil => ..., Cons(x, Nil) => ... }        leaves  Cons(_, Cons(_, _))
--
-- The clauses are the rows of a matrix, which is split on the constructors of its first column.

local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local syntax = require("tvm.relay.language.syntax")

local coverage = {}

local ANY = ir.make("PatternWildcard")

local function wildcards(count)
  local patterns = {}
  for position = 1, count do patterns[position] = ANY end
  return patterns
end

local function is_test(pattern)
  local kind = syntax.kind(pattern)
  return kind == "PatternConstructor" or kind == "PatternTuple"
end

local function rest_of(row, first) return table.move(row, first, #row, 1, {}) end

---The ways to make a value of the first column; nil if no row looks at it.
---@return { symbol: string?, arity: integer }[]?
local function cases_of(rows, constructors)
  for _, row in ipairs(rows) do
    if syntax.kind(row[1]) == "PatternTuple" then return { { arity = #row[1].patterns } } end
    if is_test(row[1]) then
      return lists.map(constructors[row[1].symbol].data.variants, function(variant)
        return { symbol = variant.symbol, arity = #variant.fields }
      end)
    end
  end
end

---The rows that apply to a case, with its fields in place of the first column.
local function specialized(rows, case)
  local kept = {}
  for _, row in ipairs(rows) do
    local fields = not is_test(row[1]) and wildcards(case.arity)
      or ((not case.symbol or row[1].symbol == case.symbol) and row[1].patterns)
    kept[#kept + 1] = fields and lists.join(fields, rest_of(row, 2)) or nil
  end
  return kept
end

local function takes_all(row)
  for _, pattern in ipairs(row) do
    if is_test(pattern) then return false end
  end
  return true
end

local function missing_rows(rows, width, constructors, most)
  if #rows == 0 then return { wildcards(width) } end
  for _, row in ipairs(rows) do
    if takes_all(row) then return {} end
  end
  local cases, missing = cases_of(rows, constructors), {}
  for _, case in ipairs(cases or { { arity = 0 } }) do
    if #missing >= most then break end
    local inner = specialized(rows, case)
    for _, row in ipairs(missing_rows(inner, width - 1 + case.arity, constructors, most)) do
      local fields = { symbol = case.symbol, patterns = table.move(row, 1, case.arity, 1, {}) }
      local first =
        cases and ir.make(case.symbol and "PatternConstructor" or "PatternTuple", fields)
      missing[#missing + 1] = lists.join({ first or ANY }, rest_of(row, case.arity + 1))
    end
  end
  return missing
end

---@param match tvm.Value Its patterns are well typed.
---@param constructors table<string, tvm.ConstructorInfo>
---@param most? integer It stops looking once it has that many.
---@return tvm.Node[] patterns
function coverage.unmatched(match, constructors, most)
  local rows = lists.map(match.clauses, function(clause) return { clause.pattern } end)
  return lists.map(missing_rows(rows, 1, constructors, most or math.huge),
    function(row) return row[1] end)
end

return coverage
