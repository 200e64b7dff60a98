-- A model whose code assumes more about open extents than ONNX promises.
--
-- It checks what it assumes. A call that fails such a check goes to a second, slower model without
-- that assumption, which is compiled on first need, and may have a second model of its own.

local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")

---@alias tvm.Assumption
---| "broadcast" Open extents that meet in a broadcast are equal.
---| "names" Dimensions of inputs that have one name are equal.
---| "reshape" An open extent of a new shape is neither -1 nor a 0 that keeps a dimension.

---Whether dimensions of one name differ, and only in that some are 1.
local function differ_by_units(model, inputs)
  local sizes, has_unit, differ = {}, {}, false
  for _, input in ipairs(model.inputs) do
    local given = inputs[input.name]
    for position, size in ipairs(nd.is_tensor(given) and input.shape and given.shape or {}) do
      local name = input.shape[position]
      if name and type(name) ~= "number" then
        name = tostring(name)
        if size ~= 1 and (sizes[name] or size) ~= size then return false end
        if size == 1 then has_unit[name] = true else sizes[name] = size end
        differ = differ or (has_unit[name] and sizes[name] ~= nil)
      end
    end
  end
  return differ
end

---@return tvm.Assumption? broken
local function assumption_of(failure, model, inputs)
  if type(failure) ~= "string" then return nil end
  if failure:find("cannot broadcast", 1, true) then return "broadcast" end
  if failure:find("cannot reshape", 1, true) then return "reshape" end
  return type(inputs) == "table" and differ_by_units(model, inputs) and "names" or nil
end

---@param model tvm.Model It is changed in place.
---@param general fun(broken: tvm.Assumption): tvm.Model? The second models, which clones share.
local function attach(model, general)
  local seconds = {} ---@type table<tvm.Assumption, tvm.Model>

  ---The two draw from one series of random numbers.
  local function hand_back(second, ...)
    model:set_state(second:get_state())
    return ...
  end

  local function retry(failure, inputs, method, ...)
    local broken = assumption_of(failure, model, inputs)
    local shared = broken and general(broken)
    if broken and shared then
      local second = seconds[broken] or shared:clone()
      seconds[broken] = second
      second:set_state(model:get_state())
      local entry = method and second[method] or getmetatable(second).__call
      return hand_back(second, entry(second, ...))
    end
    if type(failure) ~= "string" then error(failure, 0) end
    errors.raise("%s", errors.message(failure))
  end

  local new_outputs = model.new_outputs

  ---A run checks the shapes of its outputs first, and those may be the second model's.
  local function cause_of(failure, inputs)
    local _, complaint = pcall(new_outputs, model, inputs)
    return assumption_of(complaint, model) and complaint or failure
  end

  for _, method in ipairs({ "run", "new_outputs", "profile" }) do
    local first = model[method]
    model[method] = function(self, inputs, out)
      local ok, result = pcall(first, self, inputs, out)
      if ok then return result end
      return retry(cause_of(result, inputs), inputs, method, inputs, out)
    end
  end

  -- Only the first model knows to leave its state alone meanwhile.
  local time = model.time
  function model.time(self, inputs)
    local saved = model:get_state()
    local timing = time(self, inputs)
    model:set_state(saved)
    return timing
  end

  local class = getmetatable(model)
  local first = class.__call
  function class.__call(self, ...)
    local results = table.pack(pcall(first, self, ...))
    if results[1] then return table.unpack(results, 2, results.n) end
    local inputs = {}
    for position, input in ipairs(model.inputs) do inputs[input.name] = select(position, ...) end
    return retry(results[2], inputs, nil, ...)
  end

  function model.on_clone(clone) attach(clone, general) end
end

---@param model tvm.Model
---@param compile fun(broken: tvm.Assumption): tvm.Model? Gives a second model, if there can be one.
return function(model, compile)
  local general = {}
  attach(model, function(broken)
    general[broken] = general[broken] or compile(broken)
    return general[broken]
  end)
end
