-- The flags that stand for the option `quantize`.

local console = require("tvm.cli.console")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local media = require("tvm.cli.media")
local number_option = require("tvm.cli.number_option")
local samples_at = require("tvm.cli.samples")
local settings = require("tvm.relay.quantize.settings")

local quantize = {}

local function add_number(parser, flag, description)
  return number_option(parser, flag, "a number", description):argname("N")
end

---@param parser table An argparse command.
function quantize.declare(parser)
  parser:group("Quantisation",
    parser:option("--quantize", "Compute in int8, calibrated on these inputs: a .npy or .npz file "
      .. "of stacked tensors, or a folder of images, sounds or tensors."):argname("SAMPLES"),
    parser:option("--quantize-weights", "Narrow the weights alone, which needs no samples.")
      :choices(settings.CHOICES.weights),
    parser:option("--calibration", "How ranges are chosen. By default, the best for the outputs.")
      :choices(settings.CHOICES.calibration),
    add_number(parser, "--percentile", "Calibrate by this percentile, as in 99.99."),
    add_number(parser, "--tolerance", "Leave layers in float until no output's relative error is "
      .. "above this. By default 0.05."),
    parser:option("--skip", "Leave this layer in float."):argname("LAYER"):count("*"),
    parser:option("--goal", "For size, also quantise the layers that will be no faster.")
      :choices(settings.CHOICES.goal))
  media.declare(parser)
end

---The option that the flags stand for. It serves one compile.
---@param args table What argparse gave.
---@return tvm.QuantizeOptions?
function quantize.option(args)
  local given = { calibration = args.calibration, percentile = args.percentile,
    tolerance = args.tolerance, goal = args.goal, skip = args.skip[1] and args.skip }
  if not (args.quantize or args.quantize_weights) then
    local name = lists.sorted_keys(given)[1]
    return name and errors.raise("--%s needs --quantize or --quantize-weights", name)
  end
  given.samples = args.quantize and samples_at(args.quantize, args)
  given.weights = args.quantize_weights
  return given
end

---@param model tvm.Model
---@param is_result? boolean Otherwise it is a remark, beside the command's own results.
function quantize.show_report(model, is_result)
  if not model.quantization then return end
  local text = tostring(model.quantization)
  if is_result then console.print(text) else io.stderr:write(text, "\n") end
end

return quantize
