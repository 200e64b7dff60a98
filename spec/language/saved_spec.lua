local json = require("dkjson")
local tvm = require("tvm")

local ir, relay = tvm.ir, tvm.relay

local PROGRAM = [[
  type Box[A] { Full(A, fn(A) -> ref[A]), Empty }
  def @main(%x: int32, %box: Box[int32]) {
    let %cell = ref(%x);
    let %twice = fn(%y: int32) { %y + %y };
    %cell := if (%x > 0) { %twice(%x) } else { %x };
    match ((%box, %x)) {
      (Full(%held, _), _) => %held,
      _ => !%cell,
    }
  }]]

---Each reference to a node in saved IR, with the kind and the field that hold it.
local function references_of(saved)
  local found = {}
  for _, entry in ipairs(saved.nodes) do
    local kind, fields = next(entry)
    for field, value in pairs(fields) do
      local held = type(value) ~= "table" and {} or value.node and { value } or value
      for _, item in ipairs(held) do
        if type(item) == "table" and item.node then
          found[#found + 1] = { place = kind .. "." .. field, reference = item }
        end
      end
    end
  end
  return found
end

describe("a saved program", function()
  it("is refused if a field holds a node of the wrong kind", function()
    local saved = json.decode(ir.save_json(relay.parse(PROGRAM)))
    table.insert(saved.nodes, 1, { Module = { functions = { map = {} } } }) -- It fits no field.
    local text = json.encode(saved):gsub('"node":(%d+)', function(n) return '"node":' .. n + 1 end)
    saved = json.decode(text)
    assert.are.equal("Module", ir.kind(ir.load_json(text)))
    local places = {}
    for _, found in ipairs(references_of(saved)) do
      local original = found.reference.node
      found.reference.node = 0
      local is_loaded, message = pcall(ir.load_json, json.encode(saved))
      assert.is_false(is_loaded, found.place)
      assert.matches("must be .*, but got .*Module", message)
      found.reference.node, places[found.place] = original, true
    end
    for _, place in ipairs({ "Apply.callee", "RefWrite.ref", "GraphIf.if_true", "Clause.pattern",
      "PatternTuple.patterns", "FuncType.result", "Variant.fields" }) do
      assert.is_true(places[place], place)
    end
  end)
end)
