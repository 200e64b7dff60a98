-- The other formats' readers take time in proportion to the graph. Each model is a chain of tanh.

local Sandbox = require("spec.support.sandbox")
local archives = require("spec.frontend.pytorch.archives")
local graph = require("tvm.relay.graph")
local json = require("tvm.formats.json")
local plugin = require("tvm.plugin")
local tensorflow = require("spec.support.tensorflow")
local tvm = require("tvm")

local SHAPE = { 1, 1, 1, 4 }
local MOST_GROWTH = 30

local function chain(first, count, link)
  local items = { first }
  for number = 1, count do items[number + 1] = link(number) end
  return items
end

local function keras_layer(number, class, config, calls)
  config.name = "n" .. number
  return { class_name = class, name = config.name, config = config, inbound_nodes = calls }
end

-- Each gives the main file's name and content, and then any other file's.
local formats = {}

function formats.darknet(count)
  local text = "[net]\nwidth=4\nheight=1\nchannels=1\n"
    .. ("[activation]\nactivation=tanh\n"):rep(count)
  return "net.cfg", text, "net.weights", ("<i4i4i4i8"):pack(0, 2, 0, 0)
end

function formats.mxnet(count)
  local nodes = chain({ op = "null", name = "data", inputs = {} }, count, function(number)
    return { op = "tanh", name = "n" .. number, inputs = { { number - 1, 0, 0 } } }
  end)
  return "net-symbol.json", json.encode({ nodes = nodes, heads = { { count, 0, 0 } } })
end

function formats.tensorflow(count)
  return "net.pb", tensorflow.graph(chain(tensorflow.placeholder("data", SHAPE), count, function(at)
    return { "n" .. at, "Tanh", { at > 1 and "n" .. at - 1 or "data" } }
  end))
end

function formats.pytorch(count)
  local lines = chain("n0 = data", count, function(number)
    return ("n%d = torch.tanh(n%d)"):format(number, number - 1)
  end)
  lines[#lines + 1] = "return n" .. count
  return "net.pt", archives.script("data: Tensor", lines)
end

function formats.keras(count)
  local input = keras_layer(0, "InputLayer", { batch_shape = SHAPE }, {})
  local layers = chain(input, count, function(number)
    local history = { keras_history = { "n" .. number - 1, 0, 0 } }
    return keras_layer(number, "Activation", { activation = "tanh" },
      { { args = { { class_name = "__keras_tensor__", config = history } } } })
  end)
  local entries = plugin["zip.decode"](tensorflow.fixtures()["keras3_lambda.keras/model.keras"])
  entries["config.json"] = json.encode({ class_name = "Functional", config = { name = "net",
    layers = layers, input_layers = { "n0", 0, 0 }, output_layers = { "n" .. count, 0, 0 } } })
  return "net.keras", plugin["zip.encode"](entries)
end

local function seconds_to_import(format, count)
  local sandbox = Sandbox.new()
  local name, content, other, other_content = formats[format](count)
  sandbox:write(name, content)
  if other then sandbox:write(other, other_content) end
  collectgarbage()
  local start, given = os.clock(), { shapes = format ~= "keras" and { data = SHAPE } or nil }
  local module = tvm.relay.frontend["from_" .. format](sandbox:path(name), given)
  local seconds = os.clock() - start
  sandbox:remove()
  assert.is_true(#graph.order(graph.outputs(module.functions.main)) > count)
  return seconds
end

for format in pairs(formats) do
  it(("%s grows linearly, from 2,000 operators to 20,000 #stress"):format(format), function()
    local few, many = seconds_to_import(format, 2000), seconds_to_import(format, 20000)
    print(("%s: %.1f s and %.1f s"):format(format, few, many))
    assert.is_true(many < MOST_GROWTH * few)
  end)
end
