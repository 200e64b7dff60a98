-- The code in every page of the manual; docs/developing.md says what each kind of block gets.

local Sandbox = require("spec.support.sandbox")
local NOT_RUN = require("spec.examples.not_run")
local cli = require("tvm.cli")
local console = require("tvm.cli.console")
local devices = require("spec.support.devices")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")

local ROOT = lfs.currentdir()
local MODELS = ROOT .. "/../shared/models/"
local ONNX_CASES = "/usr/share/libonnx-testdata/data/node"

-- The files that pages use, by their names there.
local GIVEN = {
  ["face.onnx"] = "onnx/ultraface_rfb320/model.onnx",
  ["hello_world_int8.tflite"] = "tflite/hello_world_int8/model.tflite",
  ["kws.tflite"] = "tflite/kws_int8/model.tflite",
  ["MobileFace_Identification_V1-0000.params"] = "mxnet/mobileface_v1/model-0000.params",
  ["MobileFace_Identification_V1-symbol.json"] = "mxnet/mobileface_v1/model-symbol.json",
  ["photo.png"] = "samples/astronaut.png",
  ["photos/astronaut.png"] = "samples/astronaut.png",
  ["silero_vad.jit"] = "pytorch/silero_vad/model.pt",
  ["silero_vad.onnx"] = "onnx/silero_vad/model.onnx",
  ["yolo-fastest-1.1.cfg"] = "darknet/yolo_fastest_1_1/model.cfg",
  ["yolo-fastest-1.1.weights"] = "darknet/yolo_fastest_1_1/model.weights",
}

-- Their commands run too, in a checkout or beside the models.
local GUIDES = { "docs/guides/model.md", "docs/guides/game.md", "docs/guides/edge.md" }
local WITH_MODELS = { "README.md", "docs/code-generators.md", "docs/quantize.md", "docs/tflite.md" }

local pages = manual.pages()

local function each_block(language, visit)
  for _, page in ipairs(pages) do
    for _, block in ipairs(manual.blocks(page)) do
      if block.language == language then visit(block.text, page) end
    end
  end
end

local function mentions(code, name) return code:find(name, 1, true) ~= nil end

local calls = shell.run("grep -rhoE '(manual[.]check|follow|example)[(].*' spec")

-- Whether a spec calls that function with the page, which for an example may be just its folder.
local function is_passed(name, page, language)
  local folder = page:match("^examples/(.*)/README%.md$")
  for call in calls:gmatch(name .. "%([^\n]*") do
    local has_page = mentions(call, '"' .. page .. '"')
      or folder and mentions(call, '("' .. folder .. '")')
    if has_page and mentions(call, language or "") then return true end
  end
end

local function is_among(list, page) return mentions(" " .. table.concat(list, " "), " " .. page) end

local function needs_models(code)
  for name in pairs(GIVEN) do
    if mentions(code, name) then return true end
  end
end

local sandbox, digits

before_each(function() sandbox = Sandbox.new() end)
after_each(function() sandbox:remove() end)

-- Gives the sandbox what `make run` leaves in a checkout.
local function add_checkout()
  shell.run("cd %s && for name in Makefile csrc examples lua rocks; do ln -s %s/$name .; done",
    sandbox.folder, ROOT)
  if not digits then
    assert.are.equal(0, (sandbox:lua("examples/digits/train.lua", "digits.onnx")))
    digits = files.read(sandbox:path("digits.onnx"))
  end
  sandbox:write("build/digits.onnx", digits)
end

local function add_models()
  for name, path in pairs(GIVEN) do sandbox:write(name, files.read(MODELS .. path)) end
end

describe("the examples run as they are written in", function()
  -- A page that needs a driver, a server or a minute is run by the spec that has those.
  for _, page in ipairs(pages) do
    local is_elsewhere = is_passed("check", page) or is_among(GUIDES, page)
    local script = is_elsewhere and "" or manual.script(page)
    local needs_digits = mentions(script, "build/digits.onnx")
    if script ~= "" then
      it(page .. ((needs_digits or needs_models(script)) and " #heavy" or ""), function()
        if needs_models(script) then
          if not lfs.attributes(MODELS) then return pending(MODELS .. " is not there") end
          add_models()
        end
        if needs_digits then add_checkout() end
        manual.check(sandbox, page)
      end)
    end
  end

  for _, page in ipairs(GUIDES) do
    it(page .. " #heavy", function()
      add_checkout()
      manual.follow(sandbox, page)
    end)
  end

  for _, page in ipairs(WITH_MODELS) do
    it(page .. ", in the shell #heavy", function()
      if not lfs.attributes(MODELS) then return pending(MODELS .. " is not there") end
      add_models()
      manual.follow(sandbox, page)
    end)
  end

  it("docs/standalone.md, in JavaScript #heavy", function()
    if devices.missing_command("node") then return pending("node is not installed") end
    manual.check(sandbox, "docs/standalone.md")
    sandbox:write("main.mjs", manual.example("docs/standalone.md", "js"))
    assert.are.equal("10\n", (manual.try(sandbox, "node main.mjs")))
  end)

  it("docs/standalone.md, in Lua and then in C", function()
    manual.check(sandbox, "docs/standalone.md")
    manual.follow(sandbox, "docs/standalone.md")
  end)
end)

describe("every block", function()
  local function is_run(page, block, is_first)
    local language = block.language
    if block.is_fragment then return false end
    if language == "lua" or language == "console" then return true end
    local is_followed = is_passed("follow", page) or is_among(GUIDES, page)
      or is_among(WITH_MODELS, page)
    return is_followed and (language == "sh" or block.file_name)
      or is_first and is_passed("example", page, '"' .. language .. '"')
  end

  it("of code is run, or has its reason in spec/examples/not_run.lua", function()
    local faults = {}
    for _, page in ipairs(pages) do
      local seen, unrun, reasons = {}, {}, NOT_RUN[page] or {}
      for _, block in ipairs(manual.blocks(page)) do
        local language = block.language
        local is_code = language ~= "" and language ~= "json"
        if is_code and not is_run(page, block, not seen[language]) then unrun[language] = true end
        seen[language] = true
      end
      for language in pairs(seen) do
        if (unrun[language] or false) ~= (reasons[language] ~= nil) then
          faults[#faults + 1] = ("%s: %s %s"):format(page, language,
            unrun[language] and "is not run, and has no reason" or "is run, and needs no reason")
        end
      end
    end
    assert.are.same({}, faults)
  end)

  it("of Lua parses, fragments too", function()
    each_block("lua", function(text, page) assert(load(text, "=" .. page)) end)
  end)

  it("of commands parses, and has only flags that the tvm command takes", function()
    local remarks, count = {}, 0
    local say, note = stub(console, "print"), stub(console, "note", function(text)
      remarks[#remarks + 1] = text
    end)
    finally(function() return say:revert(), note:revert() end)
    each_block("sh", function(text)
      shell.run("sh -nc %s", text)
      for line in ("\n" .. text:gsub("\\\n", "")):gmatch("\ntvm ([^\n#&|<>]*)") do
        local words = {}
        for word in line:gsub("%b''", "quoted"):gsub('%b""', "quoted"):gmatch("%S+") do
          words[#words + 1] = word
        end
        -- The parser stops at --help, once it has taken all that comes before.
        table.insert(words, "--help")
        count = count + 1
        if cli.main(words) ~= 0 then remarks[#remarks + 1] = "in: tvm " .. line end
      end
    end)
    assert.are.same({}, remarks)
    assert.is_true(count > 20)
  end)

  it("of a console prints what it shows, but for its numbers #heavy", function()
    for _, folder in ipairs({ MODELS, ONNX_CASES }) do
      if not lfs.attributes(folder) then return pending(folder .. " is not there") end
    end
    add_checkout()
    add_models()
    local function plain(text) return (text:gsub("%d[%d.]*", "N"):gsub("%s+", " ")) end
    each_block("console", function(text)
      local commands = {}
      local shown = ("\n" .. text):gsub("\n%$ ([^\n]*)", function(command)
        commands[#commands + 1] = command
        return ""
      end)
      local out = manual.try(sandbox, table.concat(commands, "\n"))
      assert(mentions(" " .. plain(out), plain(shown)), text .. "gives:\n" .. out)
    end)
  end)
end)
