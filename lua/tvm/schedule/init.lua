-- Automatic schedules.

local te = require("tvm.te")

local schedule = {}

---@param outputs tvm.TeTensor[]
---@return tvm.Schedule
function schedule.automatic(outputs) return te.create_schedule(outputs) end

return schedule
