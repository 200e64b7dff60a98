-- Lower one function to instructions: its operators go into as few tables as control allows.
--
--   before:  i, n = nonzero(x)     y = narrow(i, n) + 1     z = branch(c, f, g)
--   after:   run table1(x -> i, n);  size = n[0];  run table2(size, i -> y);  jump_unless c ...
--
-- A table ends before a control node, and before a value that needs a size which it computes.

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local scope = require("tvm.relay.scope")
local shapes = require("tvm.topi.shapes")

---@class tvm.Block
---@field code tvm.Assembler
---@field flow tvm.Dataflow
---@field registers table<tvm.Value, integer>
---@field is_owned table<integer, boolean> The registers that this function may change.
---@field last_uses table<integer, number> By register: the position of its last reader.
---@field positions table<tvm.Value, integer>
---@field is_result table<tvm.Value, boolean>
---@field sizes_from table<tvm.Value, tvm.Expr[]>
---@field requirements tvm.Node[] Those that no table checks yet.
---@field members tvm.Value[] Of the table that is being gathered.
---@field is_member table<tvm.Value, boolean>
local Block = {}
Block.__index = Block

---Note where a value is, and read the sizes that come from it.
---@param value tvm.Value
---@param register integer
---@param is_owned? boolean
function Block:assign(value, register, is_owned)
  local users = self.flow.users[value] or {}
  local last = self.is_result[value] and math.huge or self.positions[users[#users]] or 0
  self.registers[value], self.is_owned[register] = register, is_owned
  self.last_uses[register] = math.max(self.last_uses[register] or 0, last)
  for _, size in ipairs(self.sizes_from[value] or {}) do
    local origin = size.origin
    self.code:emit(origin.is_extent and "extent" or "element", origin.name,
      self.code:new_slot(size), register, origin.index)
  end
end

---Whether `user`, which takes the value once, may change its register.
---@param value tvm.Value
---@param user tvm.Value
---@return boolean
function Block:can_take(value, user)
  local register, count = self.registers[value], 0
  for _, arg in ipairs(self.flow.args[user]) do
    if self.registers[arg] == register then count = count + 1 end
  end
  return self.is_owned[register] and count == 1 and self.last_uses[register] <= self.positions[user]
end

local function copy_of(self, register, name)
  local copy = self.code:new_register()
  self.code:emit("copy", name, copy, register)
  return copy
end

---A register with the value, for `user` to change.
---@param value tvm.Value
---@param user tvm.Value
---@return integer
function Block:take(value, user)
  local register = self.registers[value]
  return self:can_take(value, user) and register or copy_of(self, register, user.name)
end

---Give the items of a tuple their registers.
---@param tuple tvm.Value
---@param registers integer[]
function Block:assign_items(tuple, registers)
  for _, item in ipairs(self.flow.users[tuple]) do
    self:assign(item, registers[item.index + 1], true)
  end
end

local function are_known(self, sizes)
  for _, size in ipairs(sizes) do
    if not self.code.slots[size] then return false end
  end
  return true
end

local function take_checkable_requirements(self, sizes)
  local checkable, rest = {}, {}
  for _, requirement in ipairs(self.requirements) do
    local mentioned = ir.collect(requirement, "Var")
    local is_checkable = are_known(self, mentioned)
    table.insert(is_checkable and checkable or rest, requirement)
    if is_checkable then table.move(mentioned, 1, #mentioned, #sizes + 1, sizes) end
  end
  self.requirements = rest
  return checkable
end

local function distinct_known(self, sizes)
  local distinct, seen = {}, {}
  for _, size in ipairs(sizes) do
    if not self.code.slots[size] then
      errors.raise("the size '%s' is not an extent of any input", size.name)
    end
    if not seen[size] then distinct[#distinct + 1], seen[size] = size, true end
  end
  return scope.by_age(distinct)
end

-- Each table that uses a constant holds it, so only control needs one in a register.
local function needs_register(self, value)
  if make.is_tuple(value) then return false end
  for _, user in ipairs(self.flow.users[value]) do
    if graph.is_control(user) then return true end
    if not self.is_member[user] and ir.kind(value) ~= "Constant" then return true end
  end
  return self.flow.is_output[value]
end

local function name_of(value)
  local call = ir.kind(value) == "Item" and value.tuple or value
  return ir.kind(call) == "Constant" and "constant" or call.name
end

---End the table that is being gathered.
function Block:flush()
  local inner, params, registers, sizes = {}, {}, {}, {}
  local function note_sizes(value)
    local mentioned = scope.sizes_in(value)
    table.move(mentioned, 1, #mentioned, #sizes + 1, sizes)
  end
  local leaving, names = {}, {}
  for _, member in ipairs(self.members) do
    for _, arg in ipairs(self.flow.args[member]) do
      inner[arg] = inner[arg] or (ir.kind(arg) == "Constant" and arg)
      if not inner[arg] then
        inner[arg] = make.var_of_type(name_of(arg), arg.type)
        params[#params + 1], registers[#params + 1] = inner[arg], self.registers[arg]
        note_sizes(inner[arg])
      end
    end
    note_sizes(member)
    inner[member] = graph.with_args(member, graph.look_up(self.flow.args[member], inner))
    if needs_register(self, member) then
      leaving[#leaving + 1], names[#leaving + 1] = member, name_of(member)
    end
  end
  self.members, self.is_member = {}, {}
  local attrs = { requirements = take_checkable_requirements(self, sizes), output_names = names }
  if #leaving == 0 and #attrs.requirements == 0 then return end
  for position = 1, #leaving do
    registers[#params + position] = self.code:new_register()
  end
  local body = make.tuple(graph.look_up(leaving, inner))
  local func = ir.make("Function", { params = params, body = body, attrs = attrs })
  self.code:run({ func = func, sizes = distinct_known(self, sizes) }, registers)
  for position, value in ipairs(leaving) do
    self:assign(value, registers[#params + position], true)
  end
end

local function add_member(self, value)
  if ir.kind(value) == "GraphVar" then
    errors.raise("variable '%s' is used, but is not a parameter of main", value.name)
  end
  if not are_known(self, scope.sizes_in(value)) then self:flush() end
  local items = make.is_tuple(value) and self.flow.users[value] or {}
  for _, member in ipairs(shapes.join({ value }, items)) do
    self.members[#self.members + 1], self.is_member[member] = member, true
  end
end

---Distinct registers with the results, for the caller to change.
local function take_results(self, results)
  local registers, is_given = {}, {}
  for position, value in ipairs(results) do
    local register = self.registers[value]
    local is_free = self.is_owned[register] and not is_given[register]
    registers[position] = is_free and register or copy_of(self, register, "result")
    is_given[register] = true
  end
  return registers
end

local function new_block(code, func)
  local flow = graph.dataflow(func)
  local self = setmetatable({
    code = code,
    flow = flow,
    registers = {},
    is_owned = {},
    last_uses = {},
    positions = {},
    is_result = {},
    sizes_from = {},
    requirements = graph.requirements(func, flow.order),
    members = {},
    is_member = {},
  }, Block)
  for position, value in ipairs(flow.order) do
    self.positions[value] = position
  end
  for _, value in ipairs(graph.outputs(func)) do
    self.is_result[value] = true
  end
  local attrs = func.attrs
  for position, source in ipairs(attrs.size_sources or {}) do
    self.sizes_from[source] = self.sizes_from[source] or {}
    table.insert(self.sizes_from[source], attrs.sizes[position])
  end
  return self
end

---@param code tvm.Assembler
---@param func tvm.Function It has been through FuseOps.
---@param registers integer[] Of its parameters.
---@param is_owned table<integer, boolean> By position: whether it may change that register.
---@return integer[] results
function Block.lower(code, func, registers, is_owned)
  local self, emitters = new_block(code, func), require("tvm.relay.bytecode.control")
  for position, param in ipairs(func.params) do
    self:assign(param, registers[position], is_owned[position])
  end
  for _, value in ipairs(self.flow.order) do
    if graph.is_control(value) then
      self:flush()
      emitters[ir.kind(value)](self, value, self.flow.args[value])
    elseif ir.kind(value) ~= "Item" and not self.registers[value] then
      add_member(self, value)
    end
  end
  self:flush()
  if #self.requirements > 0 then self:flush() end
  return take_results(self, graph.outputs(func))
end

return Block
