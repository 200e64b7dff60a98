-- One model, called as its users would call it, against ONNX Runtime and OpenVINO.

local cost = require("tvm.schedule.cost")
local fixed_inputs = require("bench.fixed_inputs")
local folders = require("bench.folders")
local frontend = require("tvm.frontend")
local graph = require("tvm.relay.graph")
local grouping = require("tvm.schedule.grouping")
local limits = require("bench.limits")
local onnx = require("tvm.frontend.onnx")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local shapes = require("tvm.topi.shapes")
local turns = require("bench.turns")
local tvm = require("tvm")

local RUNS_TO_SEE_SAMPLING = 20

local inference = {}

---The products in each element of an imported convolution, if it will use Winograd's method.
local function winograd_terms(value)
  local shape = shapes.join({ value.shape[1] }, shapes.slice(value.shape, 3), { value.shape[2] })
  local layer = cost.describe(value.args[2].shape, shape, value.attrs)
  local plan = layer and select(2, grouping.choose(layer))
  return plan and plan.multiply_adds
end

local function is_integer(value) return value.dtype == "int32" end

---The products in each element of a convolution, dense layer or matmul; 0 for any other value.
local function terms_of(value)
  local op = tvm.ir.kind(value) == "GraphCall" and value.op or ""
  if op == "matmul" then return value.args[1]:dim(-1) end
  if op ~= "nn.dense" and not op:find("^nn%.conv%dd$") then return 0 end
  local weight = value.args[2]
  return op ~= "nn.dense" and not is_integer(value) and winograd_terms(value)
    or shapes.product(weight.shape) // weight:dim(0)
end

local function count_operations(path, inputs)
  local module, params = frontend.from_onnx(path, fixed_inputs(inputs))
  local passes = tvm.relay.transform
  module = passes.FakeQuantizationToInteger()(passes.BindParams(params)(module))
  local main, count, of_bytes = module.functions.main, 0, 0
  for _, value in ipairs((graph.order(graph.outputs(main)))) do
    local terms = terms_of(value)
    local operations = terms > 0 and 2 * terms * shapes.product(value.shape) or 0
    count, of_bytes = count + operations, of_bytes + (is_integer(value) and operations or 0)
  end
  return count, of_bytes
end

---The tensor's rows, repeated or cut to make `batch` of them.
local function with_batch(tensor, batch)
  local shape, bytes = { batch, table.unpack(tensor.shape, 2) }, tensor:tobytes()
  local size = #bytes // tensor:dim(0) * batch
  return tvm.nd.frombytes(bytes:rep(size // #bytes + 1):sub(1, size), shape,
    { dtype = tensor.dtype })
end

---@param session table A peer's.
---@param role "input"|"output"
---@param tensors table<string, tvm.Tensor>
function inference.bind(session, role, tensors)
  for name, tensor in pairs(tensors) do
    session:bind(role, name, tensor:data(), #tensor:tobytes(), tensor.dtype,
      table.unpack(tensor.shape))
  end
end

local function blank_outputs(model, inputs)
  local out = model:new_outputs(inputs)
  for name, tensor in pairs(out) do out[name] = outputs.blank(tensor.shape, tensor.dtype) end
  return out
end

---The outputs that are sampled, which no peer can reproduce: they change from run to run.
local function random_outputs(model, inputs, out)
  local random = {}
  for _ = 1, RUNS_TO_SEE_SAMPLING do
    for name, tensor in pairs(model:run(inputs)) do
      random[name] = random[name] or tensor:tobytes() ~= out[name]:tobytes()
    end
  end
  return random
end

---Bind a peer's session, and check that it agrees with our outputs.
---@return bench.Side
local function side_of(session, model, inputs, out, tolerance)
  local bound = { session = session, out = blank_outputs(model, inputs) }
  inference.bind(session, "input", inputs)
  inference.bind(session, "output", bound.out)
  session:run(1)
  local random = random_outputs(model, inputs, out)
  for name, tensor in pairs(out) do
    if not random[name] then
      outputs.check(name, tensor, outputs.elements(bound.out[name]), tolerance)
    end
  end
  -- Through the table, the side keeps alive the tensors that the session writes.
  return function(repeats) bound.session:run(repeats) end
end

local function load_openvino(path, threads, inputs)
  local session = peers.module("openvino").read(path)
  for name, tensor in pairs(inputs) do session:fix(name, table.unpack(tensor.shape)) end
  session:compile(threads)
  return session
end

local function prepare(settings, source, batch)
  local path = source.locate()
  local refusal = folders.refusal(path)
  if refusal then return nil, refusal end
  local description, inputs = onnx.describe(path), {}
  for position, declared in ipairs(description.inputs) do
    local tensor = source.read_input(position, declared)
    inputs[declared.name] = batch and with_batch(tensor, batch) or tensor
  end
  local work = { bytes = description.parameter_bytes }
  work.operations, work.byte_operations = count_operations(path, inputs)
  local model = tvm.compile(path)
  local peer_path = peers.with_constant_weights(path)
  return function(threads)
    local out = blank_outputs(model, inputs)
    local function ours(repeats)
      for _ = 1, repeats do model:run(inputs, out) end
    end
    ours(1)
    local session <close> = peers.module("onnxruntime").load(peer_path, threads)
    local peer = side_of(session, model, inputs, out, source.tolerance)
    if batch then return turns.measure(settings, ours, peer), limits.of(work, threads) end

    -- ONNX Runtime has vouched for our outputs, so a failure here is OpenVINO's.
    local second_session
    local is_ready, second_peer = pcall(function()
      second_session = load_openvino(peer_path, threads, inputs)
      return side_of(second_session, model, inputs, out, source.tolerance)
    end)
    local _ <close> = second_session
    local result = turns.measure(settings, ours, peer, is_ready and second_peer or nil)
    if not is_ready then result.remark = "OpenVINO cannot run it, or gives other outputs" end
    return result, limits.of(work, threads)
  end
end

---@param settings bench.Settings
---@param models bench.Model[]
---@param batch? integer By default that of the stored inputs, and then OpenVINO is timed too.
---@param cases? bench.Case[] Appended to.
---@return bench.Case[]
function inference.cases(settings, models, batch, cases)
  cases = cases or {}
  for _, model in ipairs(models) do
    cases[#cases + 1] = {
      name = model.name .. (batch and ", batch " .. batch or ""),
      prepare = function() return prepare(settings, model, batch) end,
    }
  end
  return cases
end

return inference
