-- The frames of the remote protocol, on any line; docs/remote.md has the layout, and
-- csrc/server/frames.c the other end.

local process = require("tvm.process")
local system = require("tvm.system")

local frames = {
  VERSION = 1,
  PROBE = "# tvm-server, are you there?\n",
  REQUEST_MAGIC = "\xF6TVM",
  REPLY_MAGIC = "\xF5TVM",
  KIND = { started = 0, present = 1, request = 2, result = 3, failure = 4, damaged = 5 },
  MOST_PAYLOAD_BYTES = 8 << 30,
}

local FIELDS, HEADER_SIZE = "<c4I1I1I2i8i8", 32

---@class tvm.remote.Frame
---@field version integer
---@field kind integer
---@field sequence integer
---@field payload string

local function checksum(bytes) return tonumber(system.digest(bytes):sub(1, 16), 16) end

---@param magic string
---@param kind integer
---@param sequence integer
---@param payload string
---@return string
function frames.header(magic, kind, sequence, payload)
  local fields = FIELDS:pack(magic, frames.VERSION, kind, sequence, #payload, checksum(payload))
  return fields .. ("<i8"):pack(checksum(fields))
end

---Finds replies among whatever else a line carries.
---@class tvm.remote.Receiver
---@field package line { read_some: fun(self: any, seconds: number): string?, string? }
---@field package on_noise fun(text: string): boolean? True stops the search.
---@field package pending string
---@field package position integer
local Receiver = {}
Receiver.__index = Receiver

---@param line any
---@param on_noise fun(text: string): boolean? Gets what is not in a frame. True stops the search.
---@return tvm.remote.Receiver
function frames.receiver(line, on_noise)
  return setmetatable({ line = line, on_noise = on_noise, pending = "", position = 1 }, Receiver)
end

---Where the magic starts, or where the start of it may be arriving.
local function find_magic(text, position)
  local magic = frames.REPLY_MAGIC
  local start = text:find(magic, position, true)
  for length = #magic - 1, 1, -1 do
    local tail = #text - length + 1
    start = start or tail >= position and text:sub(tail) == magic:sub(1, length) and tail
  end
  return start or #text + 1
end

---Noise does not put off the deadline.
local function seek_header(self, deadline)
  while true do
    local start = find_magic(self.pending, self.position)
    local noise = self.pending:sub(self.position, start - 1)
    self.position = start
    if noise ~= "" and self.on_noise(noise) then return nil, "noise" end
    if #self.pending - start + 1 >= HEADER_SIZE then
      return self.pending:sub(start, start + HEADER_SIZE - 1)
    end
    if noise ~= "" and process.now() > deadline then return nil, "timeout" end
    local piece, reason = self.line:read_some(deadline - process.now())
    if not piece then return nil, reason end
    self.pending, self.position = self.pending:sub(start) .. piece, 1
  end
end

local function take_payload(self, size, seconds)
  local first = self.position + HEADER_SIZE
  local pieces = { self.pending:sub(first, first + size - 1) }
  local missing = size - #pieces[1]
  self.position = first + #pieces[1]
  while missing > 0 do
    local piece, reason = self.line:read_some(seconds)
    if not piece then return nil, reason end
    pieces[#pieces + 1] = #piece > missing and piece:sub(1, missing) or piece
    self.pending, self.position = piece, #pieces[#pieces] + 1
    missing = missing - #pieces[#pieces]
  end
  return table.concat(pieces)
end

---The next frame. It must start within `seconds`, and then never pause for that long.
---@param seconds number
---@return tvm.remote.Frame?
---@return tvm.process.Reason|"damaged"|"noise"|nil
function Receiver:next(seconds)
  local header, reason = seek_header(self, process.now() + seconds)
  if not header then return nil, reason end
  local _, version, kind, sequence, size, payload_sum, after = FIELDS:unpack(header)
  if ("<i8"):unpack(header, after) ~= checksum(header:sub(1, after - 1)) or size < 0
    or size > frames.MOST_PAYLOAD_BYTES then
    self.position = self.position + #frames.REPLY_MAGIC
    return nil, "damaged"
  end
  local payload, why = take_payload(self, size, seconds)
  if not payload then return nil, why end
  if checksum(payload) ~= payload_sum then return nil, "damaged" end
  return { version = version, kind = kind, sequence = sequence, payload = payload }
end

return frames
