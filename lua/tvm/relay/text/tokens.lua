-- The text format's tokens, and a cursor over them that knows the line.

local lpeg = require("lpeg")
local places = require("tvm.relay.language.places")

local P, R, S = lpeg.P, lpeg.R, lpeg.S
local C, Cc, Cp, Cs, Ct = lpeg.C, lpeg.Cc, lpeg.Cp, lpeg.Cs, lpeg.Ct

local digit, letter = R("09"), R("az", "AZ") + "_"
local word, hexadecimal = letter * (letter + digit) ^ 0, R("09", "af", "AF")

local block_comment = "/*" * (1 - P("*/")) ^ 0 * "*/"
local line_comment = (P("//") + "#[") * (1 - S("\r\n")) ^ 0
local space = (S(" \t\r\n") + block_comment + line_comment) ^ 0

local function byte_of(code) return string.char(tonumber(code, 16)) end

local escape = P("\\") / "" * (S('"\\') + P("n") / "\n" + P("t") / "\t"
  + P("x") / "" * (hexadecimal * hexadecimal / byte_of))
local quoted = '"' * Cs(((1 - S('"\\\n')) ^ 1 + escape) ^ 0) * '"'

local exponent = S("eE") * S("+-") ^ -1 * digit ^ 1
local number = digit ^ 1 * ("." * digit ^ 1) ^ -1 * exponent ^ -1 * word ^ -1

local symbol = P("->") + "=>" + ":=" + "==" + "!=" + "<=" + ">=" + "&&" + "||"
  + S("()[]{},;:=<>+-*%!?#") + "/" * -P("*")

local token = Cp() * (Cc("local") * "%" * (C(word) + quoted)
  + Cc("node") * "%" * C(digit ^ 1)
  + Cc("global") * "@" * (C(word) + quoted)
  + Cc("quoted name") * "$" * quoted
  + Cc("name") * C("custom[" * word * "]" * digit ^ 1)
  + Cc("name") * C(word * ("." * word) ^ 0)
  + Cc("item") * "." * C(digit ^ 1)
  + Cc("number") * C(number)
  + Cc("string") * quoted
  + Cc("symbol") * C(symbol))

local all_tokens = Ct(P("\239\187\191") ^ -1 * space * (token * space) ^ 0
  * Cp() * (-P(1) * Cc("end", "") + Cc("bad") * C(P(1) * R("\128\191") ^ 0)))

local line_starts = Ct(Cp() * ((1 - S("\r\n")) ^ 0 * (P("\r\n") + S("\r\n")) * Cp()) ^ 0)

---@class tvm.Tokens
---@field kind string Of the present token.
---@field text string
---@field index integer
---@field source_name string
---@field package items any[] A position, a kind and a text for each.
---@field package line_starts integer[]
local Tokens = {}
Tokens.__index = Tokens

---@param index integer From 1.
function Tokens:seek(index)
  self.index, self.kind, self.text = index, self.items[3 * index - 1], self.items[3 * index]
end

---@return string text Of the token that was present.
function Tokens:advance()
  local text = self.text
  if self.kind ~= "end" then self:seek(self.index + 1) end
  return text
end

---@param index? integer
---@return string place "file:line"
function Tokens:place(index)
  local position, starts = self.items[3 * (index or self.index) - 2], self.line_starts
  local low, high = 1, #starts
  while low < high do
    local middle = (low + high + 1) // 2
    if starts[middle] <= position then low = middle else high = middle - 1 end
  end
  return self.source_name .. ":" .. low
end

function Tokens:fail(format, ...) places.raise(self:place(), format, ...) end

local SIGILS = { ["local"] = "%", node = "%", global = "@", item = "." }

---@param what string
function Tokens:expected(what)
  self:fail("expected %s, but found %s", what, self.kind == "end" and "the end of the text"
    or self.kind == "string" and "a string"
    or ("'%s%s'"):format(SIGILS[self.kind] or "", self.text:sub(1, 40)))
end

---Whether the token is that symbol or keyword.
---@param text string
---@param ahead? integer
---@return boolean
function Tokens:is(text, ahead)
  local last = 3 * (self.index + (ahead or 0))
  local kind = self.items[last - 1]
  return self.items[last] == text and (kind == "symbol" or kind == "name")
end

---@return string?
function Tokens:kind_ahead() return self.items[3 * self.index + 2] end

---@param text string
---@return boolean
function Tokens:accept(text) return self:is(text) and self:advance() ~= nil end

---@param text string
function Tokens:expect(text)
  if not self:accept(text) then self:expected("'" .. text .. "'") end
end

---@param kind string
---@param what string
---@return string
function Tokens:take(kind, what)
  if self.kind ~= kind then self:expected(what) end
  return self:advance()
end

---@param what string
---@return string
function Tokens:name(what)
  return self:take(self.kind == "quoted name" and self.kind or "name", what)
end

---Items with commas between them, and perhaps after.
---@param open string
---@param close string
---@param read fun(): any Nil adds nothing.
---@return any[] items
---@return boolean has_comma
function Tokens:list(open, close, read)
  local items, has_comma = {}, false
  self:expect(open)
  while not self:accept(close) do
    items[#items + 1] = read()
    if self:accept(",") then
      has_comma = true
    elseif not self:is(close) then
      self:expected(("',' or '%s'"):format(close))
    end
  end
  return items, has_comma
end

---@param text string
---@param source_name string
---@return tvm.Tokens
return function(text, source_name)
  local self = { items = all_tokens:match(text), line_starts = line_starts:match(text),
    source_name = source_name }
  setmetatable(self, Tokens):seek(#self.items // 3)
  if self.kind == "bad" then
    self:fail("%s", self.text == '"' and "a string is not closed, or has an unknown escape"
      or self.text == "/" and "a comment is not closed"
      or ("unexpected character %s"):format(require("tvm.relay.text.spelling").quoted(self.text)))
  end
  self:seek(1)
  return self
end
