-- Running the step of a recurrent layer over time, as one te.scan.

local te = require("tvm.te")
local tir = require("tvm.tir")

---@param input tvm.TeTensor { time, batch, any }
---@param initial tvm.TeTensor[] The states, each { batch, any }.
---@param step fun(current: tvm.TeTensor, previous: tvm.TeTensor[]): tvm.TeTensor[] The new states.
---Its tensors have time as their first axis.
---@param lengths? tvm.TeTensor For each item of the batch, after which its states stay.
---@param is_reversed? boolean
---@return tvm.TeTensor ... The first state after every step, and then the last of each state.
return function(input, initial, step, lengths, is_reversed)
  local count, batch, hidden = input.shape[1], input.shape[2], initial[1].shape[2]
  local function length(item)
    return lengths and tir.min(tir.max(lengths(item):astype("int64"), 0), count) or count
  end
  -- From a step to its time, and back.
  local function mirrored(place, item)
    return is_reversed and length(item) - 1 - place or place
  end
  local function while_running(place, item, value, otherwise)
    return lengths and tir.if_then_else(tir.lt(place, length(item)), value, otherwise) or value
  end
  -- Row 0 of a state is the initial one, and row t follows step t - 1.
  local states, inits, previous = {}, {}, {}
  for number, start in ipairs(initial) do
    local shape = { count + 1, batch, start.shape[2] }
    states[number] = te.placeholder(shape, { name = "state", dtype = start.dtype })
    inits[number] = te.compute({ 1, batch, shape[3] }, function(_, item, unit)
      return start(item, unit)
    end, { name = "initial" })
    previous[number] = te.compute(shape, function(row, item, unit)
      return states[number](row - 1, item, unit)
    end, { name = "previous" })
  end
  local current = te.compute({ count + 1, batch, input.shape[3] }, function(row, item, unit)
    local value = input(mirrored(row - 1, item), item, unit)
    return tir.if_then_else(tir.all(row:ge(1), row:le(length(item))), value, 0)
  end, { name = "current" })
  local updates = step(current, previous)
  for number, value in ipairs(updates) do
    updates[number] = te.compute(states[number].shape, function(row, item, unit)
      return while_running(row - 1, item, value(row, item, unit), previous[number](row, item, unit))
    end, { name = "update" })
  end
  local rows = { te.scan(inits, updates, states) }
  local results = {
    te.compute({ count, batch, hidden }, function(time, item, unit)
      return while_running(time, item, rows[1](mirrored(time, item) + 1, item, unit), 0)
    end, { name = "sequence" }),
  }
  for number, state in ipairs(rows) do
    results[number + 1] = te.compute({ batch, state.shape[3] }, function(item, unit)
      return state(count, item, unit)
    end, { name = "last" })
  end
  return table.unpack(results)
end
