-- Which tokens order the blocks of one run.
--
-- Take two neighbouring modules, a sender and a receiver, and keep only their blocks that share a
-- buffer with the other, with a write on either side. A token is needed wherever one of the
-- sender's is followed by one of the receiver's, also from a loop's last block to its first.
--
--   blocks:  for k do  load writes A;  compute reads A  end
--   load to compute:   for k do  load, push;  pop, compute  end
--   compute to load:   push;  for k do  pop, load;  compute, push  end;  pop
--
-- So pushes and pops alternate, and each pop takes the token that was meant for it. One that a
-- loop hands from trip to trip stays in flight through the loops around it, unless a block between
-- them needs the channel: a tile's first load need not wait until the last tile is finished.

local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir = tvm.ir

local CHANNELS = {
  { from = "load", to = "compute" }, { from = "compute", to = "load" },
  { from = "compute", to = "store" }, { from = "store", to = "compute" },
}

---What a statement looks like to one channel.
---@class vta.Stretch
---@field starts string The module of its first block that matters,
---@field ends string and of its last.
---@field first tvm.Node That block, or the outermost loop around it: a pop goes before this,
---@field last tvm.Node and a push after this.
---@field takes? boolean It starts by popping a token from outside.
---@field gives? boolean It ends by pushing one.

---@class vta.Tokens
---@field before table<tvm.Node, tvm.Node[]> The calls to make before a statement,
---@field after table<tvm.Node, tvm.Node[]> and after it.

---What each module does to each buffer, anywhere in the run.
local function accesses_by_module(run)
  local by_module = { load = {}, compute = {}, store = {} }
  for _, pragma in ipairs(ir.collect(run, "Pragma")) do
    local own = by_module[notes.get(pragma, notes.MODULE)]
    for buffer, access in pairs(own and notes.accesses(pragma) or {}) do
      if own[buffer] ~= "writes" then own[buffer] = access end
    end
  end
  return by_module
end

local function conflicts(block, others)
  for buffer, access in pairs(notes.accesses(block)) do
    if others[buffer] and (access == "writes" or others[buffer] == "writes") then return true end
  end
  return false
end

local Channel = {}
Channel.__index = Channel

function Channel:add(name, places, statement)
  places[statement] = places[statement] or {}
  table.insert(places[statement], statements.call(name, self.from, self.to))
end

---Pass a token from one stretch to the next, if either's blocks or loops need one.
---@return boolean
function Channel:connect(earlier, later)
  local is_needed =
    earlier.gives or later.takes or earlier.ends == self.from and later.starts == self.to
  if is_needed and not earlier.gives then self:add("vta.push", self.tokens.after, earlier.last) end
  if is_needed and not later.takes then self:add("vta.pop", self.tokens.before, later.first) end
  return is_needed
end

function Channel:block(block, module)
  local other = module == self.from and self.to or module == self.to and self.from
  if not (other and conflicts(block, self.accesses[other])) then return nil end
  return { starts = module, ends = module, first = block, last = block }
end

function Channel:loop(loop)
  local trip = self:stretch(loop.body)
  if not trip then return nil end
  local is_carried = self:connect(trip, trip)
  trip.first, trip.last, trip.takes, trip.gives = loop, loop, is_carried, is_carried
  return trip
end

---Place the tokens inside a statement.
---@return vta.Stretch? stretch Nil if none of its blocks matters.
function Channel:stretch(statement)
  local module = notes.get(statement, notes.MODULE)
  if module then return self:block(statement, module) end
  -- Virtual threads run side by side, and not one after another.
  if notes.get(statement, notes.THREADS) then return self:stretch(statement.body.body) end
  if ir.kind(statement) == "For" then return self:loop(statement) end
  local whole
  for _, child in ipairs(statements.children(statement)) do
    local part = self:stretch(child)
    if whole and part then
      self:connect(whole, part)
      whole.ends, whole.last, whole.gives = part.ends, part.last, part.gives
    end
    whole = whole or part
  end
  return whole
end

---@param run tvm.Node Blocks, within loops that each have at least one trip.
---@return vta.Tokens
return function(run)
  local tokens, accesses = { before = {}, after = {} }, accesses_by_module(run)
  for _, ends in ipairs(CHANNELS) do
    local channel = { from = ends.from, to = ends.to, tokens = tokens, accesses = accesses }
    setmetatable(channel, Channel)
    local whole = channel:stretch(run) or {}
    if whole.takes then channel:add("vta.push", tokens.before, run) end
    if whole.gives then channel:add("vta.pop", tokens.after, run) end
  end
  return tokens
end
