-- Keras and TensorFlow models for specs: those that the frameworks saved, and graphs written here.

local files = require("tvm.runtime.files")
local lists = require("tvm.runtime.lists")
local plugin = require("tvm.plugin")
local writer = require("tvm.frontend.onnx.writer")

local field = writer.field

local tensorflow = {}

tensorflow.FRAMEWORK = {
  variable = "TVM_TENSORFLOW_PYTHON",
  packages = "tensorflow==2.22.1 keras==3.16.0 tf_keras==2.22.0 h5py==3.14.0",
}

---The files of the cases that spec/frontend/keras/pack.py chose, by their paths.
function tensorflow.fixtures()
  return plugin["zip.decode"](files.read("spec/frontend/keras/fixtures.zip"))
end

function tensorflow.unpack_fixtures(sandbox)
  for path, content in pairs(tensorflow.fixtures()) do sandbox:write(path, content) end
end

local TYPES = { float32 = 1, int32 = 3, string = 7, complex64 = 8, bool = 10 }

local function shape_of(dims)
  return field(2, lists.map(dims, function(dim) return field(1, dim) end))
end

---A string, a number, a list of integers, or a table with `type`, `shape`, `func` or `tensor`.
local function attribute(value)
  if type(value) == "string" then return field(2, value) end
  if type(value) == "boolean" then return field(5, value and 1 or 0) end
  if type(value) == "number" then return field(math.type(value) == "integer" and 3 or 4, value) end
  if value.type then return field(6, TYPES[value.type]) end
  if value.func then return field(10, field(1, value.func)) end
  if value.tensor then
    local list = field(({ float32 = 5, int32 = 7, string = 8 })[value.dtype], value.tensor)
    return field(8, field(1, TYPES[value.dtype]) .. field(2, shape_of(value.shape)) .. list)
  end
  return value.shape and field(7, shape_of(value.shape)) or field(1, field(3, value))
end

---@param node table { name, op, inputs, attributes }
local function node_of(node)
  local attributes = lists.map(lists.sorted_keys(node[4] or {}), function(name)
    return field(1, name) .. field(2, attribute(node[4][name]))
  end)
  return field(1, node[1]) .. field(2, node[2]) .. field(3, node[3]) .. field(5, attributes)
end

---Of the argument "x", with the result `returns`, and perhaps a node that is its `effect`.
local function function_of(own)
  local signature = field(1, own.name) .. field(2, field(1, "x")) .. field(3, field(1, "y"))
  return field(1, signature) .. field(3, lists.map(own, node_of))
    .. field(4, field(1, "y") .. field(2, own.returns))
    .. field(6, own.effect and field(1, own.effect) .. field(2, own.effect))
end

---The bytes of a frozen graph.
function tensorflow.graph(nodes, functions)
  return field(1, lists.map(nodes, node_of))
    .. field(2, functions and field(1, lists.map(functions, function_of)))
end

function tensorflow.placeholder(name, shape, dtype)
  local attributes = { dtype = { type = dtype or "float32" }, shape = shape and { shape = shape } }
  return { name, "Placeholder", {}, attributes }
end

---Of float32 if its first element is a float, and otherwise of int32.
function tensorflow.constant(name, shape, elements)
  local dtype = math.type(elements[1]) == "float" and "float32" or "int32"
  return { name, "Const", {}, { value = { tensor = elements, shape = shape, dtype = dtype } } }
end

return tensorflow
