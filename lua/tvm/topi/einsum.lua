-- Einstein summation, with NumPy's notation. Operands are multiplied in pairs from the left, and a
-- label is summed away as soon as nothing after it needs it.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

---A term's labels: its letters, and for the axes under "..." numbers that count down to 1.
local function labels_of(term, hidden)
  local before, dots, after = term:match("^(%a*)(%.*)(%a*)$")
  if dots ~= "" and dots ~= "..." then errors.raise("cannot read the term '%s'", term) end
  local labels = {}
  for letter in before:gmatch(".") do labels[#labels + 1] = letter end
  for number = dots == "" and 0 or hidden, 1, -1 do labels[#labels + 1] = number end
  for letter in after:gmatch(".") do labels[#labels + 1] = letter end
  return labels
end

---Without "->" the result has the hidden axes, then the letters that occur once, in order.
local function implicit_result(terms)
  local letters = {}
  for letter in terms:gmatch("%a") do
    if select(2, terms:gsub(letter, "")) == 1 then letters[#letters + 1] = letter end
  end
  table.sort(letters, function(a, b) return a:byte() < b:byte() end)
  return "..." .. table.concat(letters)
end

local function parse(equation, inputs)
  local text = tostring(equation):gsub("%s", "")
  local terms, result = text:match("^(.-)%->(.*)$")
  local operands, most_hidden = {}, 0
  for term in ((terms or text) .. ","):gmatch("(.-),") do
    local tensor = inputs[#operands + 1]
    if not tensor then errors.raise("'%s' has more terms than inputs", text) end
    local hidden = #tensor.shape - #term:gsub("%A", "")
    local labels = labels_of(term, hidden)
    if #labels ~= #tensor.shape then
      errors.raise("the term '%s' does not fit shape %s", term, shapes.text(tensor.shape))
    end
    operands[#operands + 1] = { tensor = tensor, labels = labels }
    most_hidden = math.max(most_hidden, hidden)
  end
  if #operands < #inputs then errors.raise("'%s' has fewer terms than inputs", text) end
  return operands, labels_of(result or implicit_result(text), most_hidden)
end

---The labels of some operands in order of appearance, and each one's extent. A 1 stretches.
local function extents_of(operands)
  local order, extents = {}, {}
  for _, operand in ipairs(operands) do
    for position, label in ipairs(operand.labels) do
      if not extents[label] then order[#order + 1] = label end
      extents[label] = shapes.broadcast({ extents[label] }, { operand.tensor.shape[position] })[1]
    end
  end
  return order, extents
end

local function element_of(operand, places)
  local shape, source = operand.tensor.shape, {}
  for position, label in ipairs(operand.labels) do source[position] = places[label] end
  return shapes.read(operand.tensor, shapes.broadcast_index(shape, source))
end

local function contract(operands, kept)
  local order, extents = extents_of(operands)
  local shape, is_kept = {}, {}
  for position, label in ipairs(kept) do
    if is_kept[label] then errors.raise("the result has '%s' twice", label) end
    shape[position] = extents[label] or errors.raise("no input has the label '%s'", label)
    is_kept[label] = position
  end
  local tensor = shapes.compute("einsum", shape, function(index)
    local places, axes, product = {}, {}, nil
    for _, label in ipairs(order) do
      places[label] = index[is_kept[label]] or te.reduce_axis({ 0, extents[label] })
      if not is_kept[label] then axes[#axes + 1] = places[label] end
    end
    for _, operand in ipairs(operands) do
      local factor = dtypes.widen(element_of(operand, places))
      product = product and product * factor or factor
    end
    local total = #axes > 0 and te.sum(product, { axis = axes }) or product
    return total:astype(operands[1].tensor.dtype)
  end)
  return { tensor = tensor, labels = kept }
end

operator.define("einsum", {
  attrs = { equation = operator.required },
  variadic = true,
  check = function(inputs) dtypes.expect("numeric", table.unpack(inputs)) end,
  compute = function(inputs, attrs)
    local operands, result = parse(attrs.equation, inputs)
    while #operands > 2 do
      local pair, rest, kept = shapes.slice(operands, 1, 2), shapes.slice(operands, 3), {}
      local _, needed = extents_of(rest)
      for _, label in ipairs(result) do needed[label] = true end
      for _, label in ipairs((extents_of(pair))) do
        if needed[label] then kept[#kept + 1] = label end
      end
      operands = shapes.join({ contract(pair, kept) }, rest)
    end
    return contract(operands, result).tensor
  end,
})

return { parse = parse }
