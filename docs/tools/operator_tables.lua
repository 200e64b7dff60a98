-- Tables of operators in Markdown: ours from their definitions, and those that each importer reads.

local operator = require("tvm.topi").operator
local lists = require("tvm.runtime.lists")
local translations = require("tvm.frontend.onnx.translations")

local function joined(list, show, separator)
  local parts = {}
  for position, item in ipairs(list) do parts[position] = show(item) end
  return table.concat(parts, separator or ", ")
end

local function show_value(value)
  if type(value) == "table" then return "{ " .. joined(value, show_value) .. " }" end
  if type(value) == "string" then return ('"%s"'):format(value) end
  return type(value) == "number" and ("%g"):format(value) or tostring(value)
end

local function show_attribute(name, declared)
  local is_described = getmetatable(declared) == getmetatable(operator.optional)
  local attribute = is_described and declared or { default = declared }
  if attribute.required then return "**" .. name .. "**" end
  if attribute.words then return name .. " = " .. joined(attribute.words, show_value, " / ") end
  return attribute.default == nil and name or name .. " = " .. show_value(attribute.default)
end

local function show_inputs(definition)
  if definition.variadic then return "a list" end
  local define, names = definition.expand or definition.compute, {}
  local parameters = debug.getinfo(define, "u")
  if parameters.isvararg then return "..." end
  local last = parameters.nparams - (next(definition.attrs) and 1 or 0)
  for position = definition.expand and 2 or 1, last do
    local is_optional = position > last - (definition.optional_inputs or 0)
    names[#names + 1] = (is_optional and "[%s]" or "%s"):format(debug.getlocal(define, position))
  end
  return table.concat(names, ", ")
end

---Operators of one namespace that have the same inputs and attributes share a row.
local function operator_rows()
  local groups, names_by_key = {}, {}
  for _, name in ipairs(operator.names()) do
    local definition, namespace = operator.get(name), name:match("^(.*)%.") or ""
    local cells = show_inputs(definition) .. " | " .. joined(lists.sorted_keys(definition.attrs),
      function(key) return show_attribute(key, definition.attrs[key]) end)
    local key = namespace .. " " .. cells
    if not names_by_key[key] then
      names_by_key[key] = {}
      groups[namespace .. " " .. name] = { names = names_by_key[key], cells = cells }
    end
    table.insert(names_by_key[key], name)
  end
  return "| Operators | Inputs | Attributes |\n|---|---|---|\n" .. joined(lists.sorted_keys(groups),
    function(key)
      local group = groups[key]
      return ("| `%s` | %s |\n"):format(table.concat(group.names, "` `"), group.cells)
    end, "")
end

local function onnx_rows()
  local domains = {}
  for _, name in ipairs(lists.sorted_keys(translations.by_name)) do
    local domain, own = name:match("^(.*)::(.*)$")
    domain = domain or "ai.onnx"
    domains[domain] = domains[domain] or {}
    table.insert(domains[domain], own or name)
  end
  local heading = "| Domain | Operators |\n|---|---|\n"
  return heading .. joined(lists.sorted_keys(domains), function(domain)
    return ("| `%s` | %s |\n"):format(domain, table.concat(domains[domain], ", "))
  end, "")
end

---Operators that have the same arithmetics share a row.
local function tflite_rows()
  local all, names = require("tvm.frontend.tflite.translations"), { {}, {}, {}, {} }
  for _, name in ipairs(lists.sorted_keys(all)) do
    local own = all[name].operator
    local row = own.quantized and (own.hybrid and 1 or 2) or own.hybrid and 3 or 4
    if not own.is_internal then table.insert(names[row], name) end
  end
  local rows = { "| Quantised | Dynamic range | Operators |", "|---|---|---|" }
  for row, cells in ipairs({ "yes | yes", "yes |", "| yes", "|" }) do
    rows[#rows + 1] = ("| %s | %s |"):format(cells, table.concat(names[row], ", "))
  end
  return table.concat(rows, "\n") .. "\n"
end

local function pytorch_rows()
  local domains = {}
  for _, name in ipairs(lists.sorted_keys(require("tvm.frontend.pytorch.translations"))) do
    local domain, own = name:match("^(.*)::(.*)$")
    domains[domain] = lists.join(domains[domain] or {}, { own })
  end
  return "| Namespace | Operators |\n|---|---|\n" .. joined(lists.sorted_keys(domains),
    function(domain)
      return ("| `%s` | `%s` |\n"):format(domain, table.concat(domains[domain], "` `"))
    end, "")
end

---@param is_wanted fun(name: string, translation: table): any
local function names_in(module, is_wanted)
  local all, names = require("tvm.frontend." .. module .. ".translations"), {}
  for _, name in ipairs(lists.sorted_keys(all)) do
    names[#names + 1] = is_wanted(name, all[name]) and name:match("[^:]*$") or nil
  end
  return table.concat(names, ", ")
end

local function keras_rows()
  local function names(are_operations)
    return names_in("keras", function(name, translation)
      return not translation.operator.is_internal and (name:find("::") ~= nil) == are_operations
    end)
  end
  return ("| Kind | Names |\n|---|---|\n| Layers | InputLayer, RNN, %s |\n| Operations | %s |\n")
    :format(names(false), names(true))
end

local function tensorflow_rows() return names_in("tensorflow", tostring) .. "\n" end

---@type table<string, fun(): string> By the name in a page's `<!-- make docs: NAME -->`.
local tables = {
  operators = operator_rows,
  onnx = onnx_rows,
  tflite = tflite_rows,
  pytorch = pytorch_rows,
  keras = keras_rows,
  tensorflow = tensorflow_rows,
}
for _, format in ipairs({ "coreml", "darknet", "mxnet" }) do
  tables[format] = function()
    return "`" .. names_in(format, tostring):gsub(", ", "` `") .. "`\n"
  end
end

return tables
