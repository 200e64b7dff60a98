local errors = require("tvm.runtime.errors")
local fails = require("spec.support.fails")
local nd = require("tvm").nd
local options = require("tvm.runtime.options")

describe("errors", function()
  it("point past the library, at the caller's line", function()
    local line = debug.getinfo(1, "l").currentline + 1
    local _, message = pcall(function() nd.zeros({ 1 }, { type = "int8" }) end)
    assert.matches(("^spec/runtime/errors_spec.lua:%d: nd.zeros: "):format(line), message)
  end)

  it("give their text back without the position", function()
    local _, message = pcall(errors.raise, "at %s:%d: 100%%", "file", 3)
    assert.are.equal("at file:3: 100%", errors.message(message))
  end)

  it("suggest only a close spelling", function()
    local choices = { "threads", "target", "name" }
    assert.are.equal("threads", errors.nearest("thraeds", choices))
    assert.are.equal("name", errors.nearest("NAME", choices))
    assert.is_nil(errors.nearest("colour", choices))
  end)
end)

describe("options", function()
  local types = { name = "string", threads = "integer", data = "table|Tensor", extra = "any" }

  it("are returned as a copy, with whole floats as integers", function()
    assert.are.same({}, options.check("f", nil, types))
    local given = { threads = 64 / 32, data = nd.array(1), extra = false }
    local checked = options.check("f", given, types)
    assert.are.same(given, checked)
    assert.are.equal("integer", math.type(checked.threads))
    assert.are.equal("float", math.type(given.threads))
  end)

  it("are refused with the cause", function()
    local function check(given) options.check("f", given, types) end
    fails("f: unknown option 'thread'; did you mean 'threads'?", check, { thread = 1 })
    fails("choose from: data, extra, name, threads", check, { "positional" })
    fails("'threads' must be an integer, not 1.5", check, { threads = 1.5 })
    fails("'threads' must be an integer, not inf", check, { threads = math.huge })
    fails("'data' must be a table or Tensor, not true", check, { data = true })
    fails('the options must be a table, not "int8"', check, "int8")
  end)
end)
