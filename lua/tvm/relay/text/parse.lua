-- Reading the text format: a module, an expression or a type.

local Parser = require("tvm.relay.text.read_functions")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local infer_module = require("tvm.relay.language.infer_module")
local ir = require("tvm.ir")
local kinds = require("tvm.relay.language.kinds")
local options = require("tvm.runtime.options")
local places = require("tvm.relay.language.places")
local tokenize = require("tvm.relay.text.tokens")

local parse = {}

local function new_parser(caller, text, name)
  if type(text) ~= "string" then
    errors.raise("%s: expected text, got %s", caller, errors.describe(text))
  end
  return setmetatable({
    tokens = tokenize(text, name or "text"), sizes = {}, type_vars = {}, mentioned_types = {},
    bound = {}, shadowed = {}, arities = {}, large = {}, body = {}, depth = 0,
    functions = {}, data_types = {}, places = {}, is_imported = {},
  }, Parser)
end

function Parser:define(definitions, name, node, start)
  if definitions[name] and not rawequal(definitions[name], node) then
    local is_imported = self.is_imported[node] or self.is_imported[definitions[name]]
    places.raise(self.tokens:place(start), "'%s' is defined twice%s", name,
      is_imported and ", once by an import" or "")
  end
  definitions[name] = node
end

function Parser:define_type(name, data, start)
  if rawequal(self.data_types[name], data) then return end
  self:define(self.data_types, name, data, start)
  for _, variant in ipairs(data.variants) do
    if self.arities[variant.symbol] then
      places.raise(self.tokens:place(start), "the constructor '%s' is defined twice",
        variant.symbol)
    end
    self.arities[variant.symbol] = #variant.fields
  end
end

function Parser:include(module, start)
  for name, data in pairs(module.types or {}) do
    self.is_imported[data] = true
    self:define_type(name, data, start)
  end
  for name, func in pairs(module.functions) do
    self.is_imported[func] = true
    self:define(self.functions, name, func, start)
  end
end

---What functions may mention before it is written.
local declarations = {}

function declarations.type(self, start)
  local tokens = self.tokens
  local name = tokens:name("the name of a type")
  local params, close = self:type_params()
  local variants = tokens:list("{", "}", function()
    local symbol = tokens:name("a constructor")
    return ir.make("Variant",
      { symbol = symbol, fields = tokens:is("(") and self:types("(", ")") or nil })
  end)
  close()
  self:define_type(name, ir.make("TypeData", { type_params = params, variants = variants }), start)
  self.places[self.data_types[name]] = tokens:place(start)
end

function declarations.import(self, start)
  local tokens, prelude = self.tokens, require("tvm.relay.prelude")
  if tokens:accept("tensor_array") then
    local element = self:types("[", "]")[1]
    tokens:expect("as")
    self:include(self:at(start, prelude.tensor_array, element, tokens:name("a prefix")), start)
  elseif tokens:accept("prelude") then
    self:include(prelude.module(), start)
  else
    tokens:expected("prelude or tensor_array")
  end
  tokens:accept(";")
end

function declarations.size(self)
  repeat self:size(self.tokens:name("the name of a size")) until not self.tokens:accept(",")
  self.tokens:expect(";")
end

function declarations.meta(self)
  local tokens = self.tokens
  tokens:expect("[")
  local number = self:integer()
  for _, text in ipairs({ "]", "=", "const" }) do tokens:expect(text) end
  self.large[number] = self:constant()
  tokens:expect(";")
end

---Read the declarations, and note where the rest starts.
---@return table<integer, integer> ends For the token that starts a declaration, the one after it.
function Parser:declare()
  local tokens, depth, ends = self.tokens, 0, {}
  while tokens.kind ~= "end" do
    local start = tokens.index
    local declare = depth == 0 and tokens.kind == "name" and declarations[tokens.text]
    if declare and (declare ~= declarations.meta or tokens:is("=", 4)) then
      tokens:advance()
      declare(self, start)
      ends[start] = tokens.index
    else
      local symbol = tokens.kind == "symbol" and tokens.text or ""
      depth = depth + (symbol:find("[{(]") and 1 or symbol:find("[})]") and -1 or 0)
      tokens:advance()
    end
  end
  tokens:seek(1)
  return ends
end

function Parser:skip_declarations(ends)
  while ends[self.tokens.index] do self.tokens:seek(ends[self.tokens.index]) end
end

function Parser:check_types(module)
  for _, mention in ipairs(self.mentioned_types) do
    local problem = kinds.problem(mention[1], module)
    if problem then places.raise(self.tokens:place(mention[2]), "%s", problem) end
  end
  for _, data in pairs(self.data_types) do
    local problem = self.places[data] and kinds.problem_of_data(data, module)
    if problem then places.raise(self.places[data], "%s", problem) end
  end
end

---@class tvm.ParseOptions
---@field name? string What errors call the text.
---@field module? tvm.Module Definitions that the text may use.

local function start_reading(caller, text, given)
  given = options.check(caller, given, { name = "string", module = "Module" })
  local self = new_parser(caller, text, given.name)
  if given.module then self:include(given.module, 1) end
  return self, self:declare()
end

---A module from its text, with its types inferred. An error starts with the name and the line.
---@param text string
---@param given? tvm.ParseOptions
---@return tvm.Module
function parse.module(text, given)
  local self, ends = start_reading("relay.parse", text, given)
  local tokens = self.tokens
  self:skip_declarations(ends)
  while tokens.kind ~= "end" do
    local start = tokens.index
    if not tokens:accept("def") then tokens:expected("def, type or import") end
    local name = tokens:take("global", "a name, such as @main")
    self:define(self.functions, name, self:func(), start)
    self.places[name] = tokens:place(start)
    self:skip_declarations(ends)
  end
  local module = ir.make("Module",
    { functions = self.functions, types = next(self.data_types) and self.data_types })
  self:check_types(module)
  return infer_module(module, self.places)
end

---The module in a file of the text format, with its types inferred.
---@param path string
---@return tvm.Module
function parse.file(path) return parse.module(files.read(path), { name = path }) end

---An expression from its text, not yet inferred.
---@param text string
---@param given? tvm.ParseOptions
---@return tvm.Value
function parse.expression(text, given)
  local self, ends = start_reading("relay.parse_expr", text, given)
  self:skip_declarations(ends)
  local value = self:statements()
  self:skip_declarations(ends)
  self.tokens:take("end", "the end of the text")
  return value
end

---A type, from its text.
---@param text string
---@return tvm.Node
function parse.type(text)
  local self = new_parser("relay.parse_type", text, "type")
  local own = self:type()
  self.tokens:take("end", "the end of the type")
  return own
end

return parse
