-- A model's outputs: shown, or saved where -o says.

local console = require("tvm.cli.console")
local elements = require("tvm.cli.elements")
local errors = require("tvm.runtime.errors")
local formats = require("tvm.runtime.formats")
local lfs = require("lfs")
local nd = require("tvm.runtime.nd")

local outputs = {}

-- More than the eye takes in at once.
local FEWEST_SUMMARIZED = 5

---"min -3, max 7.5 at [0, 4], mean 0.25, 2 NaN"
local function summarize(tensor)
  local low, high, high_offset, sum, nans = math.huge, -math.huge, nil, 0, 0
  for offset, values in elements.chunks(tensor:astype("float64")) do
    for i, value in ipairs(values) do
      if value ~= value then
        nans = nans + 1
      else
        if value < low then low = value end
        if value > high or not high_offset then high, high_offset = value, offset + i - 1 end
        sum = sum + value
      end
    end
  end
  if not high_offset then return "all NaN" end
  return ("min %g, max %g at %s, mean %g%s"):format(low, high,
    elements.place(tensor.shape, high_offset), sum / (tensor.size - nans),
    nans > 0 and (", %d NaN"):format(nans) or "")
end

---Each tensor among the outputs, with its name: those of a sequence are numbered from 0.
---@return { name: string, tensor: tvm.NDArray? }[] entries An absent or empty output has no tensor.
local function entries_of(model, results)
  local entries = {}
  for _, output in ipairs(model.outputs) do
    local name, value = output.name, results[output.name]
    for position, tensor in ipairs(type(value) == "table" and value or {}) do
      entries[#entries + 1] = { name = ("%s[%d]"):format(name, position - 1), tensor = tensor }
    end
    if type(value) ~= "table" or #value == 0 then
      entries[#entries + 1] = { name = name, tensor = nd.is_tensor(value) and value or nil }
    end
  end
  return entries
end

local function show_tensor(name, tensor)
  local summary = tensor.size >= FEWEST_SUMMARIZED and "  (" .. summarize(tensor) .. ")" or ""
  console.print(console.signature(name, tensor) .. summary)
  -- The elements follow the dtype and the shape, unless there are none.
  local body = tostring(tensor):match("^[^{]*%b{}%s(.*)$")
  if body then console.print("  " .. body:gsub("\n", "\n  ")) end
end

---Print each output's name, type and range, and its elements, less the middle of a large one.
---@param model tvm.Model
---@param results tvm.Tensors
function outputs.show(model, results)
  for _, entry in ipairs(entries_of(model, results)) do
    if entry.tensor then
      show_tensor(entry.name, entry.tensor)
    else
      console.print(console.escape(entry.name) .. ": no tensor")
    end
  end
end

local function is_folder(path) return lfs.attributes(path, "mode") == "directory" end

---A file for each output. In a folder they go by position, since a name may be any text.
local function paths_for(destination, count)
  if not is_folder(destination) and destination:find("%.[^./]+$") then
    if count == 1 then return { destination } end
    errors.raise("'%s' can hold one tensor, and the model has %d outputs; give -o a folder, or "
      .. "pick one with --output-name", destination, count)
  end
  if not is_folder(destination) then
    local ok, failure = lfs.mkdir(destination)
    if not ok then errors.raise("cannot make the folder '%s': %s", destination, failure) end
  end
  local paths, folder = {}, destination:gsub("/$", "")
  for position = 1, count do paths[position] = ("%s/output_%d.npy"):format(folder, position - 1) end
  return paths
end

---Save the outputs, and print where each went.
---@param model tvm.Model
---@param results tvm.Tensors
---@param destination string A file with an extension, or else a folder.
function outputs.save(model, results, destination)
  local entries, tensors = entries_of(model, results), {}
  local is_archive = formats.holds_many(destination) and not is_folder(destination)
  for _, entry in ipairs(entries) do tensors[entry.name] = entry.tensor end
  if is_archive then nd.save(destination, tensors) end
  local paths = is_archive and {} or paths_for(destination, #entries)
  for position, entry in ipairs(entries) do
    local name, tensor, path = entry.name, entry.tensor, paths[position] or destination
    if tensor and not is_archive then nd.save(path, tensor) end
    console.print(tensor and console.signature(name, tensor) .. " -> " .. console.escape(path)
      or console.escape(name) .. ": no tensor")
  end
end

return outputs
