-- Running the language's programs in specs, with values as plain Lua data.

local assert = require("luassert")
local tvm = require("tvm")

local ir, nd, relay = tvm.ir, tvm.nd, tvm.relay

local language = {}

function language.int(number) return nd.full({}, number, { dtype = "int32" }) end

function language.real(number) return nd.full({}, number) end

-- Tensors become numbers or nested lists, and a List becomes { tag = "List", items... }.
function language.plain(value)
  if type(value) ~= "table" then return value:totable() end
  local is_list = value.tag == "Cons" or value.tag == "Nil"
  local plain = { tag = is_list and "List" or value.tag }
  for position, field in ipairs(is_list and relay.prelude.to_list(value) or value) do
    plain[position] = language.plain(field)
  end
  return plain
end

function language.list(...) return { tag = "List", ... } end

local function module_of(source)
  return type(source) == "string" and relay.parse(source) or source
end

-- What a model gives: one value, or a list of several.
function language.results(...) return language.plain(select("#", ...) == 1 and (...) or { ... }) end

function language.on_vm(source, ...)
  return language.results(relay.build(module_of(source))(...))
end

function language.in_lua(source, ...)
  return language.plain(assert(load(relay.to_lua(module_of(source))))().main(...))
end

-- Asserts that the module survives printing and parsing, and gives what was parsed.
function language.round_trip(module)
  local text = relay.astext(module)
  local parsed = relay.parse(text)
  assert.is_true(ir.structural_equal(module, parsed), #text < 4000 and text or nil)
  return parsed
end

-- Asserts that the VM and the Lua program both give `expected`, after a round trip.
function language.check(expected, text, ...)
  local module = language.round_trip(relay.transform.RemoveUnusedFunctions()(relay.parse(text)))
  assert.are.same(expected, language.on_vm(module, ...))
  assert.are.same(expected, language.in_lua(module, ...))
end

return language
