-- One network from each format that holds it, against the same network from ONNX.

local lists = require("tvm.runtime.lists")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local turns = require("bench.turns")
local tvm = require("tvm")

local suite = { title = "The same network from each format", peer = "ours from ONNX" }

---Each row names a folder that bench/Makefile makes. That has NETWORK.onnx, and NETWORK with each
---of the endings.
local FAMILIES = {
  {
    folder = "formats/pytorch",
    networks = { "resnet18", "mobilenet_v2", "lstm", "encoder" },
    endings = { ".pt2", ".core.pt2", ".traced.pt", ".scripted.pt" },
  },
  {
    folder = "formats/keras",
    networks = { "keras_resnet50", "keras_mobilenet_v2", "keras_lstm", "keras_encoder" },
    endings = { ".keras", ".h5", ".saved", ".pb" },
  },
  {
    folder = "formats/others",
    networks = { "darknet19" },
    endings = { ".cfg", "-symbol.json", ".mlmodel" },
  },
}

---The rows of a network are neighbours, so only the latest is kept.
local latest = {}

local function from_onnx(path)
  if latest.path ~= path then latest = { path = path, model = tvm.compile(path) } end
  return latest.model
end

local function prepare(settings, stem, ending)
  local peer, shapes, ours, theirs = from_onnx(stem .. ".onnx"), {}, {}, {}
  for position, input in ipairs(tvm.compile(stem .. ending).inputs) do
    local declared = peer.inputs[position]
    local tensor = tvm.nd.random(declared.shape, { seed = position, dtype = declared.dtype })
    shapes[input.name], ours[input.name], theirs[declared.name] = declared.shape, tensor, tensor
  end
  local model = tvm.compile(stem .. ending, { shapes = shapes })
  local found, expected = model:run(ours), peer:run(theirs)
  for position, output in ipairs(model.outputs) do
    outputs.check(output.name, found[output.name],
      outputs.elements(expected[peer.outputs[position].name]))
  end
  return function()
    return turns.measure(settings, turns.runs_of(model, ours), turns.runs_of(peer, theirs))
  end
end

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local cases = {}
  for _, family in ipairs(FAMILIES) do
    for _, network in ipairs(family.networks) do
      cases = lists.join(cases, lists.map(family.endings, function(ending)
        return {
          name = network .. ending,
          prepare = function()
            return prepare(settings, peers.file(family.folder) .. "/" .. network, ending)
          end,
        }
      end))
    end
  end
  return cases
end

return suite
