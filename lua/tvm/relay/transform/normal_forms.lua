-- Three spellings of one program, which differ in what is a let.
--
--   A-normal:     let a = exp(x);  let b = if (c) { let d = a + a;  d } else { a };  b
--   basic-block:  let a = exp(x);  if (c) { a + a } else { a }      a let for what crosses scopes
--   graph:        %0 = exp(x);     if (c) { %0 + %0 } else { %0 }   a let only where order matters

local assemble = require("tvm.relay.language.assemble")
local ir = require("tvm.ir")

local function crossing_scopes(root)
  local homes, crosses = {}, {}
  local function visit(block)
    local function use(atom) crosses[atom] = crosses[atom] or (homes[atom] or block) ~= block end
    for _, statement in ipairs(block.statements) do
      homes[statement.var] = block
      for _, arg in ipairs(statement.args) do use(arg) end
      for _, inner in ipairs(statement.blocks) do visit(inner) end
    end
    use(block.result)
  end
  visit(root)
  return function(statement) return statement.is_let or crosses[statement.var] end
end

---An annotation that changes a tensor's extents needs its let.
local function converts(statement)
  local source = statement.kind == "Alias" and statement.args[1] or statement.node
  return statement.is_let and ir.kind(source.type) ~= "IncompleteType"
    and not ir.structural_equal(source.type, statement.var.type)
end

---@return fun(): tvm.Pass
local function form(name, choose)
  return function()
    return assemble.pass(name, function(block) return block, choose(block) end)
  end
end

return {
  ---Give every value a `let`.
  ToANormalForm = form("ToANormalForm", function() return function() return true end end),
  ---Give a `let` to each node that more than one scope uses.
  ToBasicBlockNormalForm = form("ToBasicBlockNormalForm", crossing_scopes),
  ---Keep a `let` only for an effect, a captured value, or an annotation that changes a type.
  ToGraphNormalForm = form("ToGraphNormalForm", function() return converts end),
}
