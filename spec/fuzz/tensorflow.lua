-- The inputs of the Keras and TensorFlow targets, from the specs' fixtures.

local files = require("tvm.runtime.files")
local json = require("dkjson")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")
local plugin = require("tvm.plugin")
local relay = require("tvm.relay")
local tensorflow = require("spec.support.tensorflow")

local frameworks = {}

local fixtures

local function each_fixture(pattern, visit)
  fixtures = fixtures or tensorflow.fixtures()
  for _, path in ipairs(lists.sorted_keys(fixtures)) do
    if path:find(pattern) then visit(fixtures[path], path) end
  end
end

function frameworks.hdf5_files(add) each_fixture("%.h5$", function(bytes) add(bytes) end) end
function frameworks.graphs(add) each_fixture("/model%.pb$", function(bytes) add(bytes) end) end

---An input is the path of a fixture, a space, and a description for its weights.
function frameworks.descriptions(add)
  each_fixture("%.keras$", function(bytes, path)
    add(path .. " " .. plugin["zip.decode"](bytes)["config.json"])
  end)
  each_fixture("^keras.*%.h5$", function(bytes, path)
    add(path .. " "
      .. require("tvm.formats.hdf5").decode(bytes, "optimizer").attributes[""].model_config[1])
  end)
end

local decoded = {}

---Each fixture's HDF5 is read once, since a process for each input would take most of the time.
function frameworks.read_description(input, context)
  local hdf5, path, text = require("tvm.formats.hdf5"), input:match("^(%S+) (.*)")
  fixtures = fixtures or tensorflow.fixtures()
  local bytes, decode = fixtures[path or ""], hdf5.decode
  if not bytes then return end
  if path:find("%.keras$") then
    local entries = plugin["zip.decode"](bytes)
    entries["config.json"] = text
    bytes = plugin["zip.encode"](entries)
  end
  function hdf5.decode(...)
    decoded[path] = decoded[path] or decode(...)
    decoded[path].attributes[""].model_config = { text }
    return decoded[path]
  end
  local _ <close> = setmetatable({}, { __close = function() hdf5.decode = decode end })
  return relay.transform.InferType()((relay.frontend.from_keras(context.file("keras", bytes))))
end

local ODD =
  { 0, 1, -1, 2, 7, 1 << 40, 0.5, true, false, json.null, "", "same", {}, { 1 }, { 0, 0 } }

local function places_in(value, places)
  for key, item in pairs(value) do
    local is_read = not (tostring(key):find("izer$") or tostring(key):find("constraint$"))
    places[#places + 1] = is_read and { value, key } or nil
    if is_read and type(item) == "table" and item ~= json.null then places_in(item, places) end
  end
  return places
end

---Replaces one value by an odd one, by another of the description, or by a layer's name.
function frameworks.mutate_description(input)
  local path, text = input:match("^(%S+) (.*)")
  local ok, root = pcall(json.decode, text or "", 1, json.null)
  local places = ok and type(root) == "table" and places_in(root, {}) or {}
  if #places == 0 then return nil end
  local to, from = places[math.random(#places)], places[math.random(#places)]
  local names = lists.sorted_keys(require("tvm.frontend.keras.translations"))
  local other = math.random(2) == 1 and ODD[math.random(#ODD)] or from[1][from[2]]
  to[1][to[2]] = to[2] == "class_name" and names[math.random(#names)]:match("[^:]*$")
    or json.decode(json.encode({ other }), 1, json.null)[1]
  local is_written, written = pcall(json.encode, root)
  return is_written and path .. " " .. written or nil
end

local SAVED = "saved_serving_default/model/"
local INDEX = "variables/variables.index"

function frameworks.saved_models(add)
  each_fixture("/saved_model%.pb$", function(bytes) add(bytes) end)
  add("i" .. fixtures[SAVED .. INDEX])
end

---An input that starts with "i" is the index of the variables, whose checksums are then not taken.
function frameworks.read_saved_model(input, context)
  local folder, is_index = context.file("pb", ""):match("^(.*)/") .. "/saved", input:find("^i")
  local case = input:find("lstm") and "keras3_LSTM%.saved/model/" or SAVED
  lfs.mkdir(folder)
  lfs.mkdir(folder .. "/variables")
  each_fixture("^" .. case,
    function(bytes, path) files.write(folder .. path:match("/model(/.*)"), bytes) end)
  files.write(folder .. "/" .. (is_index and INDEX or "saved_model.pb"),
    input:sub(is_index and 2 or 1))
  local checksum = plugin["tensorflow.checksum"]
  plugin["tensorflow.checksum"] = function(bytes)
    local _, last = input:find(bytes, 1, true)
    return is_index and last and last + 4 <= #input and string.unpack("<I4", input, last + 1)
      or checksum(bytes)
  end
  local _ <close> = setmetatable({},
    { __close = function() plugin["tensorflow.checksum"] = checksum end })
  return relay.transform.InferType()((relay.frontend.from_tensorflow(folder)))
end

return frameworks
