-- TensorFlow's Assert has no output: only control inputs make it run. Here the results of the graph
-- or the function that it is in pass through it.
--
--   before:  y = f(x, ^Assert(c))
--   after:   y = Assert(c, f(x))
--
-- tf.Assert puts the node in a branch of its own, an "AssertGuard", that runs only if c is false.

local Scope = require("tvm.frontend.tensorflow.scope")
local frames = require("tvm.frontend.tensorflow.frames")

local assertions = {}

local LONGEST_MESSAGE = 200

---@alias tvm.TensorflowAssertion { name: string, condition: string, message: string }

---The texts among the data that it would print.
local function message_of(scope, node)
  local words = {}
  for position = 2, #node.inputs do
    local value = scope:producer(scope:original(node.inputs[position])).attr.value
    local text = value and value.tensor and value.tensor.string_val[1]
    words[#words + 1] = text ~= "" and text or nil
  end
  return table.concat(words, " "):gsub("[^ -~]", " "):sub(1, LONGEST_MESSAGE)
end

---The condition of an Assert or of its guard, and its message.
local function read(extraction, node)
  local scope, library = extraction.scope, extraction.library
  local is_guard = node.name:find("AssertGuard", 1, true)
  if node.op == "Assert" then
    local source = scope:producer(scope:original(Scope.input(node, 1)))
    return Scope.input(is_guard and source.op == "Switch" and source or node, 1),
      message_of(scope, node)
  end
  local failing = is_guard and node.attr.else_branch and node.attr.else_branch.func
  local inner = failing and library:has(failing.name or "") and library:scope_of(failing.name)
  for _, own in ipairs(inner and inner.order or {}) do
    if own.op == "Assert" then return Scope.input(node, 1), message_of(inner, own) end
  end
end

---Whether every run has the tensor, and needs nothing for it that would stop the import.
local function can_compute(extraction, tensor)
  for _, node in ipairs(extraction.scope:needed_by({ tensor }, true)) do
    if not extraction:can_provide(node) then return false end
  end
  return not frames.is_routed(extraction, tensor)
end

---@param extraction tvm.Extraction
---@param roots string[] The tensors and nodes that are run.
---@return tvm.TensorflowAssertion[]
function assertions.find(extraction, roots)
  local found = {}
  for _, node in ipairs(extraction.scope:needed_by(roots)) do
    local condition, message = read(extraction, node)
    if condition and can_compute(extraction, condition) then
      found[#found + 1] = { name = node.name, condition = condition, message = message }
    end
  end
  return found
end

---@param extraction tvm.Extraction
---@param found tvm.TensorflowAssertion[]
---@param name string Of a result.
---@return string name Of the same elements, in a run in which the assertions hold.
function assertions.guard(extraction, found, name)
  for _, assertion in ipairs(found) do
    local checked = ("%s:checked by %s"):format(name, assertion.name)
    if not extraction.wanted[checked] then
      extraction.wanted[checked] = true
      extraction:add({ name = assertion.name, op = "Assert", outputs = { checked },
        inputs = { extraction:want(assertion.condition), name },
        attributes = { { name = "message", kind = "string", value = assertion.message } } })
    end
    name = checked
  end
  return name
end

return assertions
