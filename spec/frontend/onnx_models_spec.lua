-- Trained models, and odd or faulty files, from a collection that is kept beside the checkout.

local cases = require("spec.support.onnx_cases")
local onnx = require("tvm.frontend.onnx")

local ROOT = "../shared/"

local function each_folder(group, names, define)
  describe(group, function()
    if not cases.exists(ROOT .. group) then return pending(ROOT .. group .. " is absent") end
    for _, name in ipairs(names or cases.list(ROOT .. group)) do
      define(name, ROOT .. group .. "/" .. name)
    end
  end)
end

local MODELS = {
  "mnist",
  "ultraface_rfb320",
  "yunet_n_320",
  "super_resolution",
  "silero_vad",
  "basic_pitch",
  "godot_flyby",
  "godot_scorethegoal",
  "gtcrn",
  "mlagents_3dball",
  "mlagents_crawler",
  "mlagents_gridworld",
  "mlagents_hallway",
}

each_folder("models/onnx", MODELS, function(name, folder)
  it(name .. " gives ONNX Runtime's outputs", function() cases.check(folder, 1e-4) end)
end)

for _, group in ipairs({ "cases/reported", "cases/accept" }) do
  each_folder(group, nil, function(name, folder)
    local description = onnx.describe(folder .. "/model.onnx")
    if #description.unsupported > 0 then
      return pending(name .. " needs " .. description.unsupported[1])
    end
    it(name .. (description.node_count > 5000 and " #heavy" or ""), function()
      cases.check(folder)
    end)
  end)
end

-- expect.txt holds an extended regular expression, which Lua's patterns cannot stand for.
local function matches(message, expression_file)
  local grep = assert(io.popen("grep -Eiq -f " .. expression_file, "w"))
  grep:write((message:gsub("\n", " ")))
  return grep:close()
end

each_folder("cases/refuse", nil, function(name, folder)
  it(name .. " is refused with its cause", function()
    local ok, message = pcall(cases.check, folder)
    if ok and cases.exists(folder .. "/may_succeed") then return end
    assert.is_false(ok)
    message = message:gsub(folder:gsub("%p", "%%%0"), "")
    assert(matches(message, folder .. "/expect.txt"), message)
  end)
end)
