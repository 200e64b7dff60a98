-- A model in which an open extent may turn out to be 1, and must then broadcast.
--
-- Its own code takes the extents that meet to be equal, and checks that. A call that fails this
-- check goes to a second, slower model that allows for 1, which is compiled on first need.

local errors = require("tvm.runtime.errors")

local function is_refusal(failure)
  return type(failure) == "string" and failure:find("cannot broadcast", 1, true) ~= nil
end

---@param model tvm.Model It is changed in place.
---@param general fun(): tvm.Model? The second model, which clones share.
local function attach(model, general)
  local second ---@type tvm.Model?

  ---The two draw from one series of random numbers.
  local function hand_back(...)
    model:set_state((second --[[@as tvm.Model]]):get_state())
    return ...
  end

  local function retry(failure, method, ...)
    if is_refusal(failure) and general() then
      second = second or general():clone()
      second:set_state(model:get_state())
      return hand_back((method and second[method] or getmetatable(second).__call)(second, ...))
    end
    if type(failure) ~= "string" then error(failure, 0) end
    errors.raise("%s", errors.message(failure))
  end

  local new_outputs = model.new_outputs

  ---A run checks the shapes of its outputs first, and those may be the second model's.
  local function cause_of(failure, inputs)
    local _, complaint = pcall(new_outputs, model, inputs)
    return is_refusal(complaint) and complaint or failure
  end

  for _, method in ipairs({ "run", "new_outputs", "profile" }) do
    local first = model[method]
    model[method] = function(self, inputs, out)
      local ok, result = pcall(first, self, inputs, out)
      if ok then return result end
      return retry(cause_of(result, inputs), method, inputs, out)
    end
  end

  local class = getmetatable(model)
  local first = class.__call
  function class.__call(self, ...)
    local results = table.pack(pcall(first, self, ...))
    if results[1] then return table.unpack(results, 2, results.n) end
    return retry(results[2], nil, ...)
  end

  function model.on_clone(clone) attach(clone, general) end
end

---@param model tvm.Model
---@param compile fun(): tvm.Model? Gives the second model, if there can be one.
return function(model, compile)
  local general
  attach(model, function()
    general = general or compile()
    return general
  end)
end
