-- docs/from-tvm.md, against the list of Apache TVM's names that is kept beside the checkout.

local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local manual = require("spec.support.manual")
local tvm = require("tvm")

local COVERAGE = "../shared/COVERAGE.md"

local page = files.read("docs/from-tvm.md")

local function succeeds(action, ...)
  local ok, result = pcall(action, ...)
  return ok and result
end

local function resolves(path)
  return succeeds(function()
    local value = tvm
    for key in path:gsub("^tvm%.", ""):gmatch("[^.]+") do value = value[key] end
    return value
  end)
end

local function translations(format)
  local all = require("tvm.frontend." .. format .. ".translations")
  return all.by_name or all
end

local function reads(format, spell)
  return function(name) return translations(format)[spell and spell(name) or name] end
end

local function coreml_field(name)
  for field in pairs(translations("coreml")) do
    if field:lower() == name:gsub("Params$", ""):gsub("Layer$", ""):lower() then return field end
  end
end

local function has_darknet_activation(name)
  local sandbox = Sandbox.new()
  sandbox:write("net.cfg", "[net]\nwidth=1\nheight=1\nchannels=1\n[activation]\nactivation="
    .. name:lower())
  sandbox:write("net.weights", ("<i4i4i4i8"):pack(0, 2, 0, 0))
  local module = succeeds(tvm.relay.frontend.from_darknet, sandbox:path("net.cfg"))
  sandbox:remove()
  return module
end

local A = tvm.te.placeholder({ 1 })
local B = A * 2
local schedule = tvm.te.create_schedule(B)
local OBJECTS = { Schedule = schedule, Stage = schedule[B], Config = require("tvm.autotvm.config") }

-- Whether a name is there as a rule of the page spells it: "relay.NAME", "Stage:NAME" or '"NAME"'.
local function follows(rule, name)
  if rule == '"NAME"' then return succeeds(tvm.target.create, name) end
  local class = rule:match("^(%a+):NAME$")
  if class then return succeeds(function() return OBJECTS[class][name] end) end
  return resolves((rule:gsub("NAME", name)))
end

-- For each heading of the list: the page's section, its rule, and its other rules by a pattern for
-- the name of a family.
local SECTIONS = {
  ["Relay ops"] = { "Relay operators", "relay.NAME" },
  ["TIR passes"] = { "Loop passes", "tir.transform.NAME", ["^tir.analysis"] = "tir.analysis.NAME",
    ["^pass infrastructure"] = "transform.NAME" },
  ["Relay passes"] = { "Graph passes", "relay.transform.NAME",
    ["^relay.analysis"] = "relay.analysis.NAME" },
  ["Schedule primitives"] = { "Formulas and schedules", "te.NAME", ["^Schedule"] = "Schedule:NAME",
    ["^Stage"] = "Stage:NAME" },
  ["TIR intrinsics"] = { "Intrinsics and builtins", "tir.NAME" },
  AutoTVM = { "AutoTVM", "autotvm.tuner.NAME", ["^config space"] = "Config:NAME" },
  Targets = { "Targets", '"NAME"' },
  ["TOPI compute functions"] = { "TOPI", "topi.NAME" },
  Frontends = { "Importers" },
}

local IMPORTERS = {
  Caffe2 = function() return false end,
  CoreML = coreml_field,
  Darknet = reads("darknet", string.lower),
  ["Darknet activations"] = has_darknet_activation,
  Keras = reads("keras"),
  MXNet = reads("mxnet"),
  ONNX = reads("onnx"),
  PyTorch = reads("pytorch", function(name) return (name:gsub("_$", "")) end), -- in place
  TensorFlow = reads("tensorflow"),
  TFLite = reads("tflite"),
}

local function section_text(heading)
  return assert((page .. "\n## "):match("\n## " .. heading .. "\n(.-)\n## "), heading)
end

-- Whether a row has the name among TVM's, alone or after a prefix, and the format if there is one.
local function has_row(text, name, format)
  for theirs in text:gmatch("\n(|[^\n]*)|[^|\n]*|") do
    local is_named = theirs:find("`" .. name .. "`", 1, true)
      or theirs:find("." .. name .. "`", 1, true)
    if is_named and (not format or theirs:find("^| " .. format .. " |")) then return true end
  end
end

-- Gives what says whether one of a family's names is mapped.
local function mapping(section, family)
  local text, rule = section_text(section[1]), section[2]
  if not rule then
    local format = family:match("^%w+")
    local is_read = IMPORTERS[family] or IMPORTERS[format]
    return function(name) return is_read(name) or has_row(text, name, format) end
  end
  for pattern, other in pairs(section) do
    if type(pattern) == "string" and family:find(pattern) then rule = other end
  end
  assert(text:find("`" .. rule .. "`", 1, true), section[1] .. " does not state " .. rule)
  local prefix = family:match("^topi%.(.*)")
  return function(name)
    return follows(rule, prefix and prefix .. "." .. name or name) or has_row(text, name)
  end
end

describe("the page for TVM's users", function()
  it("maps each of TVM's names", function()
    if not lfs.attributes(COVERAGE) then return pending(COVERAGE .. " is not there") end
    local unmapped, count, section = {}, 0, nil
    for line in io.lines(COVERAGE) do
      local heading = line:match("^## ([%a ]*%a)")
      section = heading and assert(SECTIONS[heading], heading) or section
      local family, names = line:match("^%- %*%*(.-) %(%d+%)%*%*: (.*)$")
      local is_mapped = family and mapping(section, family)
      for name in (names or ""):gmatch("[^, ]+") do
        count = count + 1
        if not is_mapped(name) then unmapped[#unmapped + 1] = family .. ": " .. name end
      end
    end
    assert.are.same({}, unmapped)
    assert.is_true(count > 1500)
  end)

  it("cites only names of ours that exist", function()
    -- What is made from the source: the reference, the lists of importers, and the kinds of node.
    local known = { files.read("csrc/ir/nodes.def") }
    for _, other in ipairs(manual.pages()) do
      local text = files.read(other)
      known[#known + 1] = other:find("^docs/reference/") and text or nil
      for list in text:gmatch("<!%-%- make docs: .-<!%-%- end") do known[#known + 1] = list end
    end
    known = table.concat(known)

    local function exists(code)
      local name = code:gsub("%(.*", "")
      local first = name:match("^(%a+)%.[%w_.]+$")
      if name:find("^[%w_.]+:[%w_]+$") and name:find("%u") then
        return known:find("**`" .. name .. "`**", 1, true)
      elseif first == "tvm" or first and tvm[first] then
        return resolves(name)
      elseif code:find("^[%a_][%w_]*$") then
        return code == "stop" or known:find("%f[%w_]" .. code .. "%f[^%w_]")
      end
      return true -- It is a phrase of code, a string or a file's name.
    end

    local missing, count = {}, 0
    for line in page:gmatch("[^\n]+") do
      for code in (line:match("^|.*|([^|]*)|$") or line):gmatch("`(.-)`") do
        count = count + 1
        if not code:find("NAME") and not exists(code) then missing[#missing + 1] = code end
      end
    end
    assert.are.same({}, missing)
    assert.is_true(count > 150)
  end)
end)
