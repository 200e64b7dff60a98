-- What a report says about each node of a compiled model: what fused, sizes, time and loops.

local access = require("tvm.relay.access")
local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local generate = require("tvm.relay.generate")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local kernel = require("tvm.relay.kernel")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local multiply_adds = require("tvm.relay.multiply_adds")
local outline = require("tvm.relay.outline")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local targets = require("tvm.target")

---@class tvm.ReportNode
---@field id integer
---@field kind "input"|"output"|"kernel"|"view"|"control"
---@field name string The source's.
---@field title string Its operators.
---@field label? string For a long title: its main operator, and how many others.
---@field shapes string[] Of its results.
---@field sources tvm.ReportNode[]
---@field users tvm.ReportNode[]
---@field operands? string[]
---@field members? { op: string, attrs: string }[] The fused calls.
---@field loops? integer A position in the survey's `loops`.
---@field multiply_adds? number Nil for plain loops and outside code.
---@field bytes? number What it must read and write. Nil, as all counts, if that depends on data.
---@field weight_bytes? number
---@field result_bytes? number
---@field is_integer? boolean
---@field is_repeated? boolean It is in a loop, so its time is that of all the trips.
---@field seconds? number Nil if it did not run.
---@field limit? number
---@field bound? string
---@field bodies? integer[] Positions in the survey's `scopes`.

---@class tvm.Survey
---@field nodes tvm.ReportNode[]
---@field scopes { title: string, nodes: tvm.ReportNode[] }[] Main, and each body.
---@field loops string[]
---@field total number Seconds.
---@field package sizes table<tvm.Node, integer> What the inputs make of the open ones.
---@field package target tvm.Target
---@field package lowered table<integer, integer> Positions in `loops`, by the group's hash.
local Survey = {}
Survey.__index = Survey

local LONGEST_LABEL = 22

---These only present a weight or a literal to the operator that reads it.
local function is_plumbing(call) return call.op == "full" or call.op:find("%.unpack$") end

function Survey:settled(extent)
  return type(extent) == "number" and extent or arith.simplify(ir.substitute(extent, self.sizes))
end

function Survey:number(extent)
  extent = self:settled(extent)
  return type(extent) == "number" and extent or nil
end

function Survey:type_text(value)
  if not make.is_tensor(value) then return tostring(value.type) end
  local shape = lists.map(value.shape, function(extent) return tostring(self:settled(extent)) end)
  return ("%s[%s]"):format(value.dtype, table.concat(shape, ", "))
end

function Survey:bytes_of(values)
  local total = 0
  for _, value in ipairs(values) do
    local count = self:number(shapes.product(value.shape))
    if not count then return nil end
    total = total + count * dtypes.bytes(value.dtype)
  end
  return total
end

function Survey:add(scope, node)
  node.id, node.users = #self.nodes + 1, {}
  for _, source in ipairs(node.sources) do table.insert(source.users, node) end
  self.nodes[node.id], scope.nodes[#scope.nodes + 1] = node, node
  return node
end

local function attribute_text(value)
  if type(value) ~= "table" then return tostring(value) end
  return "{ " .. table.concat(lists.map(value, attribute_text), ", ") .. " }"
end

local function attributes_text(attrs)
  return table.concat(lists.map(lists.sorted_keys(attrs), function(name)
    return name .. " = " .. attribute_text(attrs[name])
  end), ", ")
end

function Survey:loops_of(group)
  local hash = ir.structural_hash(group)
  if not self.lowered[hash] then
    self.loops[#self.loops + 1] = tostring(kernel.lower(group, self.target))
    self.lowered[hash] = #self.loops
  end
  return self.lowered[hash]
end

local function word_for(call)
  if call.op == "extern" then return (call.attrs.callee:gsub("^tvm%.contrib%.", "")) end
  return (call.op:gsub("^nn%.", ""))
end

---Of a slice or a table of embeddings, only what is picked has to be read.
function Survey:bytes_moved(group, flow)
  local total = self:bytes_of(graph.outputs(group))
  for _, param in ipairs(group.params) do
    local bytes, users = self:bytes_of({ param }), flow.users[param]
    local is_picked = users and #users == 1 and access.of(users[1]).class == "injective"
    local picked = is_picked and self:bytes_of(users) or bytes
    total = total and bytes and picked and total + math.min(bytes, picked)
  end
  return total
end

function Survey:describe_group(node, call, group)
  local flow, words, weights, is_opaque = graph.dataflow(group), {}, {}, false
  local anchor
  node.members = {}
  for _, member in ipairs(flow.order) do
    if signature.of(member) and not is_plumbing(member) then
      words[#words + 1] = member.op ~= "reshape" and word_for(member) or nil
      node.members[#node.members + 1] = { op = member.op, attrs = attributes_text(member.attrs) }
      anchor = access.of(member).class == "reduction" and word_for(member) or anchor
      is_opaque = is_opaque or access.of(member).class == "opaque"
    end
  end
  node.operands = lists.map(call.args, function(arg)
    weights[#weights + 1] = make.is_constant(arg) and arg or nil
    node.is_integer = node.is_integer or arg.dtype:find("int8") ~= nil
    return self:type_text(arg) .. (make.is_constant(arg) and ", constant" or "")
  end)
  node.kind = group.attrs.is_view and "view" or "kernel"
  node.title = words[1] and table.concat(words, " + ") or "copy"
  if #node.title > LONGEST_LABEL and #words > 1 then
    node.label = ("%s + %d more"):format(anchor or words[#words], #words - 1)
  end
  node.multiply_adds = not is_opaque and self:number(multiply_adds(group)) or nil
  node.weight_bytes, node.result_bytes = self:bytes_of(weights), self:bytes_of(make.items(call))
  node.bytes, node.loops = self:bytes_moved(group, flow), self:loops_of(group)
end

local CONTROL_TITLES = { Branch = "branch", Repeat = "loop" }

---The value again, named after its node, so that the steps of a profile can be told apart.
function Survey:add_step(scope, value, args, sources)
  local node = self:add(scope, {
    name = value.name or "",
    sources = sources,
    is_repeated = scope.is_repeated,
    shapes = lists.map(make.items(value), function(item) return self:type_text(item) end),
  })
  local group, fields = outline.callee(value), { args = args, name = "#" .. node.id }
  if group then
    self:describe_group(node, value, group)
    return value:with(fields), node
  end
  node.kind, node.title, node.bodies = "control", CONTROL_TITLES[ir.kind(value)] or value.op, {}
  for position, body in ipairs(graph.bodies(value)) do
    local is_loop = ir.kind(value) == "Repeat"
    local role = is_loop and "Body" or position == 1 and "Then" or "Else"
    fields.bodies, node.bodies[position] = fields.bodies or {}, #self.scopes + 1
    fields.bodies[position] =
      self:add_function(body, ("%s of #%d"):format(role, node.id), is_loop or scope.is_repeated)
  end
  return value:with(fields), node
end

function Survey:add_function(func, title, is_repeated)
  local scope, nodes = { title = title, nodes = {}, is_repeated = is_repeated }, {}
  self.scopes[#self.scopes + 1] = scope
  local function port(kind, name, value, source)
    return self:add(scope, { kind = kind, name = name, title = kind, sources = { source },
      shapes = { self:type_text(value) } })
  end
  local renamed = graph.rewrite(func, function(value, args, flow)
    local sources, result = {}, nil
    for _, arg in ipairs(flow.args[value]) do sources[#sources + 1] = nodes[arg] end
    if ir.kind(value) == "GraphVar" then
      nodes[value] = port("input", value.name, value)
    elseif outline.callee(value) or graph.is_control(value) then
      result, nodes[value] = self:add_step(scope, value, args, sources)
    else
      nodes[value] = sources[1]
    end
    return result
  end)
  local names = func.attrs.output_names or {}
  for position, output in ipairs(graph.outputs(func)) do
    port("output", names[position] or ("output%d"):format(position - 1), output, nodes[output])
  end
  return renamed
end

local function sizes_of(main, tensors)
  local sizes = {}
  for _, param in ipairs(main.params) do
    local is_given = make.is_tensor(param) and tensors[param.name]
    for position, extent in ipairs(is_given and param.shape or {}) do
      if ir.kind(extent) == "Var" then sizes[extent] = tensors[param.name].shape[position] end
    end
  end
  return sizes
end

---@param recipe tvm.Recipe Of a model.
---@param tensors tvm.Tensors Inputs to time it with.
---@param threads integer
---@return tvm.Survey
return function(recipe, tensors, threads)
  local main = recipe.graph --[[@as tvm.Function]]
  local survey = setmetatable({ nodes = {}, scopes = {}, loops = {}, lowered = {} }, Survey)
  survey.sizes, survey.target = sizes_of(main, tensors), targets.create(recipe.target)
  local model = generate(survey:add_function(main, "Main"),
    { target = recipe.target, usage = recipe.usage, threads = threads, progress = function() end })
  local profile = model:profile(tensors)
  survey.total = profile.total
  for _, step in ipairs(profile) do
    local node = survey.nodes[tonumber(step.name:match("^#(%d+)"))]
    if node then
      node.seconds = (node.seconds or 0) + step.seconds
      -- It could not be a view after all.
      if node.kind == "view" then node.kind = "kernel" end
    end
  end
  return survey
end
