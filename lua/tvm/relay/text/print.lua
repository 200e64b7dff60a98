-- A module, function or expression in the text format, which parse.lua reads back.
--
-- A node that is shared or long is named, as in `%0 = add(%x, 1f);`, in the scope of all its uses.

local constants = require("tvm.relay.text.constants")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local operator = require("tvm.topi.operator")
local operators = require("tvm.relay.operators")
local options = require("tvm.runtime.options")
local place = require("tvm.relay.language.placement")
local places = require("tvm.relay.language.places")
local scope = require("tvm.relay.scope")
local spelling = require("tvm.relay.text.spelling")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")

local LONGEST_OPERAND, DEEPEST_INDENT = 40, 24

---@class tvm.TextPrinter: tvm.Speller
---@field sizes tvm.Expr[] Those that no statement defines.
---@field large tvm.Value[] The constants that are left for the end.
---@field numbers table<tvm.Value, integer> Their positions, from 0.
---@field count integer Of the nodes that the present function has named.
---@field depth integer
local Printer = {}
Printer.__index = Printer

---Distinct nodes get distinct names.
local function namer(sigil, on_first)
  local names, counts = {}, {}
  return function(node)
    if not names[node] then
      local name = node.name
      while counts[name] do
        counts[node.name] = counts[node.name] + 1
        name = ("%s_%d"):format(node.name, counts[node.name])
      end
      names[node], counts[name] = spelling.name(sigil, name), 0
      if on_first then on_first(node) end
    end
    return names[node]
  end
end

local function indent(depth) return "\n" .. ("  "):rep(math.min(depth, DEEPEST_INDENT)) end

local function braced(lines, depth)
  return "{" .. indent(depth + 1) .. table.concat(lines, indent(depth + 1)) .. indent(depth) .. "}"
end

local function listed(...) return "(" .. table.concat(lists.join(...), ", ") .. ")" end

function Printer:atom(node)
  local kind = syntax.kind(node)
  if kind == "GraphVar" then return self.var(node) end
  if kind == "GlobalVar" then return spelling.name("@", node.symbol) end
  if kind == "Constructor" then return spelling.constructor(node.symbol) end
  local literal = constants.literal(node.data)
  if literal then return literal end
  local elements = constants.elements(node.data)
  if elements then
    return ("const(%s, [%s])"):format(spelling.type_text(node.type), table.concat(elements, ", "))
  end
  if not self.numbers[node] then
    self.numbers[node], self.large[#self.large + 1] = #self.large, node
  end
  return ("meta[%d]"):format(self.numbers[node])
end

function Printer:signature(func)
  local attrs, shown = func.attrs, {}
  for name, value in pairs(attrs) do
    if not (spelling.IS_IN_SYNTAX[name] or name == "requirements" and #value > 0) then
      shown[name] = value
    end
  end
  local params = lists.map(func.params, function(param) return spelling.binder(param, self) end)
  local result = types.of_function(func).result
  return spelling.type_params(attrs.type_params or {})
    .. listed(params, spelling.entries(shown, self))
    .. ((attrs.sizes or ir.kind(result) == "IncompleteType") and " "
      or " -> " .. spelling.type_text(result, self) .. " ")
end

local function is_default(value, declared)
  if type(declared) == "table" and getmetatable(declared) then declared = declared.default end
  return type(value) ~= "table" and value == declared and math.type(value) == math.type(declared)
end

local function label_of(node)
  if node.name == "" or places.is_place(node.name) then return "" end
  return " as " .. spelling.quoted(node.name)
end

local RAW_FIELDS = {
  GraphCall = { "op", "attrs" },
  Builtin = { "op", "attrs" },
  Branch = { "bodies", "capture_count" },
  Repeat = { "bodies", "capture_count" },
}

function Printer:primitive(node, kind, args)
  local op = (kind == "GraphCall" or kind == "OpenCall") and node.op
  if op == operators.NUMBER then return spelling.number(node.attrs.value) end
  local definition = type(op) == "string" and operator.get(op)
  if definition and (kind == "OpenCall" or not (definition.trim or definition.expand)) then
    local attrs = node.attrs
    for name, value in pairs(kind == "GraphCall" and attrs or {}) do
      if is_default(value, definition.attrs[name]) then attrs[name] = nil end
    end
    local name = tostring(op)
    local is_plain = name:find("^[a-z_][A-Za-z0-9_.]*$") and not name:find("%.[%d.]")
    if is_plain then
      return name .. listed(args, spelling.entries(attrs, self)) .. label_of(node)
    end
  end
  local fields = {}
  for _, name in ipairs(RAW_FIELDS[kind] or RAW_FIELDS.GraphCall) do fields[name] = node[name] end
  return "#" .. kind .. listed(args, spelling.entries(fields, self))
    .. (definition and "" or " -> " .. spelling.type_text(node.type, self)) .. label_of(node)
end

local function as_operand(text, node)
  local kind = syntax.kind(node)
  local is_loose = kind == "Constant" or kind == "RefRead" or kind == "RefWrite"
    or (syntax.IS_PRIMITIVE[kind] and not text:find("[%d)]$")) or text:find("^#")
  return is_loose and not text:find("^%%%d+$") and "(" .. text .. ")" or text
end

---@param texts string[] Of its children; that of a scope is in braces.
function Printer:node(node, kind, children, texts)
  if syntax.IS_PRIMITIVE[kind] then return self:primitive(node, kind, texts) end
  if kind == "Tuple" then return spelling.tuple(texts) end
  if kind == "Item" then return as_operand(texts[1], children[1]) .. "." .. node.index end
  if kind == "GraphIf" then return ("if (%s) %s else %s"):format(table.unpack(texts)) end
  if kind == "RefCreate" then return "ref" .. listed(texts) end
  if kind == "RefRead" then return "!" .. as_operand(texts[1], children[1]) end
  if kind == "RefWrite" then return as_operand(texts[1], children[1]) .. " := " .. texts[2] end
  if kind == "Closure" then
    return texts[1] and "fn" .. self:signature(node.func) .. texts[1] or self.func(node.func)
  elseif kind == "Apply" then
    local callee = as_operand(table.remove(texts, 1), children[1])
    return #texts == 0 and syntax.kind(children[1]) == "Constructor" and callee
      or callee .. listed(texts)
  end
  local clauses = {}
  for position, clause in ipairs(node.clauses) do
    clauses[position] = ("%s => %s,"):format(spelling.pattern_text(clause.pattern, self),
      texts[position + 1])
  end
  return ("match%s (%s) %s"):format(node.is_partial and "?" or "", texts[1],
    braced(clauses, self.depth))
end

local function add_line(own, line)
  own.lines = own.lines or {}
  own.lines[#own.lines + 1] = line
end

function Printer:size_line(size, source)
  local origin = size.origin
  local fields = spelling.entries({ name = origin.name, bound = origin.bound }, self)
  return ("size %s = %s%s;"):format(self.size(size), origin.is_extent and "extent" or "element",
    listed({ source, tostring(origin.index) }, fields))
end

---The lines of a body. `attrs` are its function's.
function Printer:lines(body, attrs)
  local sizes, base = attrs.sizes or {}, self.depth
  local root = #sizes == 0 and body
    or syntax.make("Tuple", { fields = lists.join(attrs.size_sources, { body }) })
  local placement, texts, is_bound, depths = place(root, true), {}, {}, {}
  depths[placement.top] = base
  local function text_of(node) return texts[node] or self:atom(node) end
  local function scope_text(own, result, is_clause)
    if is_clause and not own.lines and not result:find("\n") then return result end
    add_line(own, result)
    return braced(own.lines, depths[own] - 1)
  end
  local function before(node, position)
    local kind, own = syntax.kind(node), (placement.inner[node] or {})[position]
    if own then depths[own] = depths[placement.home[node]] + (kind == "Match" and 2 or 1) end
    for _, var in ipairs(syntax.binders(node, position)) do self.var(var) end
    if kind == "GraphLet" and position == 1 then
      is_bound[node.value] = true
    elseif kind == "GraphLet" then
      add_line(placement.inner[node] and placement.inner[node][1] or placement.home[node],
        ("let %s = %s;"):format(spelling.binder(node.var, self), text_of(node.value)))
    elseif rawequal(node, root) and position > 1 and sizes[position - 1] then
      local source = text_of(attrs.size_sources[position - 1])
      add_line(placement.top, self:size_line(sizes[position - 1], source))
    end
  end
  local function leave(node, children)
    local kind, home, inner = syntax.kind(node), placement.home[node], placement.inner[node]
    local parts = lists.map(children, text_of)
    for position = syntax.FIRST_SCOPE[kind] or #parts + 1, #parts do
      parts[position] = scope_text(inner[position], parts[position], kind == "Match")
    end
    self.depth = depths[home]
    local text = kind ~= "GraphLet" and self:node(node, kind, children, parts)
      or inner and scope_text(inner[1], parts[2]) or parts[2]
    local is_long = #text > LONGEST_OPERAND and kind ~= "Closure"
      and not (placement.is_tail[node] or is_bound[node] or rawequal(node, body))
    if placement.uses[node] > 1 or is_long then
      add_line(home, ("%%%d = %s;"):format(self.count, text))
      text, self.count = "%" .. self.count, self.count + 1
    end
    texts[node] = text
  end
  syntax.walk(root, { before = before, leave = leave })
  self.depth = base
  for _, requirement in ipairs(attrs.requirements or {}) do
    add_line(placement.top, ("require(%s, %s);"):format(spelling.value(requirement.condition, self),
      spelling.quoted(requirement.message)))
  end
  add_line(placement.top, text_of(body))
  return placement.top.lines
end

function Printer:function_text(func)
  local signature, depth = self:signature(func), self.depth
  self.depth = depth + 1
  local lines = self:lines(func.body, func.attrs)
  self.depth = depth
  return signature .. braced(lines, depth)
end

local function data_text(name, data)
  local variants = lists.map(data.variants, function(variant)
    local fields = lists.map(variant.fields, spelling.type_text)
    return spelling.constructor(variant.symbol) .. (#fields > 0 and listed(fields) or "") .. ","
  end)
  return ("type %s%s %s"):format(spelling.name("", name), spelling.type_params(data.type_params),
    braced(variants, 0))
end

function Printer:module(module)
  local parts, defined, functions = {}, module.types or {}, module.functions
  for _, name in ipairs(lists.sorted_keys(defined)) do
    parts[#parts + 1] = data_text(name, defined[name])
  end
  for _, name in ipairs(lists.sorted_keys(functions)) do
    self.var, self.count = namer("%"), 0
    parts[#parts + 1] = "def " .. spelling.name("@", name) .. self:function_text(functions[name])
  end
  -- Sums of sizes are ordered by their ages, which the parser must therefore keep.
  if #self.sizes > 1 then
    local names = lists.map(scope.by_age(self.sizes), self.size)
    table.insert(parts, 1, ("size %s;"):format(table.concat(names, ", ")))
  end
  return parts
end

local function new_printer()
  local self = { sizes = {}, large = {}, numbers = {}, count = 0, depth = 0, var = namer("%") }
  self.size = namer("", function(size)
    self.sizes[#self.sizes + 1] = not size.origin and size or nil
  end)
  function self.func(func) return "fn" .. self:function_text(func) end
  return setmetatable(self, Printer)
end

---The text format, which `relay.parse` reads back.
---@param node tvm.Node A module, a function, an expression, a pattern or a type.
---@param given? { show_meta_data: boolean? } If false, large constants are left out.
---@return string
return function(node, given)
  given = options.check("relay.astext", given, { show_meta_data = "boolean" })
  local self, kind, family = new_printer(), native.type_of(node)
  if family == "GraphType" then return spelling.type_text(node) end
  if family == "Pattern" then return spelling.pattern_text(node) end
  local parts = kind == "Module" and self:module(node)
    or kind == "Function" and { self.func(node --[[@as tvm.Function]]) }
    or family == "GraphValue" and { table.concat(self:lines(node, {}), "\n") }
    or errors.raise("relay.astext: expected a module, a function, an expression or a type, got %s",
      errors.describe(node))
  ---@cast parts string[]
  for position, constant in ipairs(given.show_meta_data ~= false and self.large or {}) do
    parts[#parts + 1] = ('meta[%d] = const(%s, "%s");'):format(position - 1,
      spelling.type_text(constant.type), constants.hexadecimal(constant.data))
  end
  return table.concat(parts, "\n\n") .. (kind == "Module" and "\n" or "")
end
