-- The forms that a server's replies must have, so that no other file needs to doubt them.

local nd = require("tvm.runtime.nd")

local replies = {}

local function of_type(name)
  return function(value) return (math.type(value) or type(value)) == name end
end

local text, integer, float, boolean =
  of_type("string"), of_type("integer"), of_type("float"), of_type("boolean")

local function optional(fits) return function(value) return value == nil or fits(value) end end

local function word(value) return text(value) and value:find("^[%w_.]+$") end

local function map_of(fits_key, fits)
  return function(value)
    if type(value) ~= "table" then return false end
    for key, item in pairs(value) do
      if not (fits_key(key) and fits(item)) then return false end
    end
    return true
  end
end

local function list_of(fits)
  local has_items = map_of(integer, fits)
  return function(value)
    if not has_items(value) then return false end
    for i = 1, #value do
      if value[i] == nil then return false end
    end
    return true
  end
end

local function record(fields)
  return function(value)
    if type(value) ~= "table" then return false end
    for key, fits in pairs(fields) do
      if not fits(rawget(value, key)) then return false end
    end
    return true
  end
end

local shape = list_of(function(extent) return integer(extent) or text(extent) end)
local params = list_of(record({ name = text, dtype = optional(text), shape = optional(shape) }))
local result = record({ value = optional(integer), when = optional(integer) })
local places = optional(list_of(integer))
local signature = record({
  kind = text, name = text, variant = optional(text), params = params,
  inputs = places, outputs = places, state = places, step_names = optional(list_of(text)),
  scales = optional(map_of(text, record({ float, integer }))),
  results = optional(record({ count = integer, list = list_of(result) })),
})

local function are_among(results, param_count)
  for _, own in ipairs(results.list) do
    for _, place in ipairs({ own.value or own.when, own.when }) do
      if place < 1 or place > results.count then return false end
    end
  end
  return results.count >= 0 and results.count <= param_count and #results.list <= 250
end

local function loaded(value)
  if not signature(value) then return false end
  for _, role in ipairs({ "inputs", "outputs", "state" }) do
    for _, place in ipairs(value[role] or {}) do
      if not value.params[math.max(place + 1, 0)] or place < 0 then return false end
    end
  end
  return not value.results or are_among(value.results, #value.params)
end

local board = record({ target = text, threads = integer, is_bare = boolean })
local hosted = record({
  architecture = word, system = word, processor_id = integer, threads = integer,
  l1_bytes = integer, l2_bytes = integer, features = map_of(word, boolean),
})
local samples = list_of(function(seconds) return float(seconds) and seconds >= 0 end)
local results = map_of(integer, function() return true end)

---@type table<string, fun(value: any): any>
local FORMS = {
  hello = function(value) return board(value) and value.is_bare or hosted(value) end,
  load = function(value) return text(value) or loaded(value) end,
  linked = loaded,
  call = results,
  time = record({ optional(results), function(value) return samples(value) and value[1] end }),
  profile = function(value)
    return nd.is_tensor(value) and value.dtype == "float64" and #value.shape == 2
      and value.shape[1] > 0 and value.shape[1] <= 1000
  end,
  ["repeat"] = float,
  fetch = nd.is_tensor,
  get_state = text,
}

---@param operation string
---@param value any
---@return boolean
function replies.fits(operation, value)
  return not FORMS[operation] or not not FORMS[operation](value)
end

return replies
