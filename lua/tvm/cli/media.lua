-- Fitting an image or a sound to a model's input, and saying how.

local console = require("tvm.cli.console")
local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")

local media = {}

local LUMA = { 0.299, 0.587, 0.114 }
local IS_CHANNEL_COUNT = { [1] = true, [3] = true, [4] = true }

local function add_numbers(parser, flag, description)
  return parser:option(flag, description):argname("N[,N,N]"):convert(function(text)
    local numbers = {}
    for word in (text .. ","):gmatch("(.-),") do
      if not tonumber(word) then return nil, ("%s takes numbers, not '%s'"):format(flag, text) end
      numbers[#numbers + 1] = tonumber(word)
    end
    return numbers
  end)
end

---@param parser table An argparse command.
function media.declare(parser)
  parser:group("Images and sounds",
    add_numbers(parser, "--mean", "Subtract this from pixels (0 to 255) or samples (-1 to 1)."),
    add_numbers(parser, "--std", "Then divide by this. By default 255 for pixels that become "
      .. "floats, and otherwise 1."),
    parser:flag("--bgr", "Order the colours blue, green, red."),
    parser:option("--layout", "Channels first or last. By default, as the input's shape suggests.")
      :choices({ "chw", "hwc" }))
end

---@return tvm.Value scaled
---@return string formula
local function normalized(value, channels, args, default_std)
  local mean, std = args.mean or { 0 }, args.std or { default_std }
  for _, numbers in ipairs({ mean, std }) do
    if #numbers ~= 1 and #numbers ~= channels then
      errors.raise("--mean and --std take one number, or one for each channel (%d)", channels)
    end
  end
  local scaled = (value - nd.array(mean)) / nd.array(std)
  ---@cast scaled -tvm.NDArray, +tvm.Value
  return scaled, ("(x - %s) / %s"):format(table.concat(mean, ","), table.concat(std, ","))
end

---The channels as the model takes them, last, and their name.
local function recolored(relay, pixels, channels, is_bgr)
  local stored = pixels:dim(2)
  local order = stored < 3 and { 0, 0, 0 } or is_bgr and channels > 1 and { 2, 1, 0 } or { 0, 1, 2 }
  local function pick(list)
    return relay.take(pixels, nd.array(list, { dtype = "int64" }), { axis = 2 })
  end
  local name = is_bgr and "BGR" or "RGB"
  if channels == 3 then return pick(order), name end
  if channels == 1 and stored < 3 then return pick({ 0 }), "grey" end
  if channels == 1 then
    return relay.sum(pick(order) * nd.array(LUMA), { axis = 2, keepdims = true }), "grey"
  end
  local alpha = stored % 2 == 0 and pick({ stored - 1 }) or pick({ 0 }) * 0 + 255
  return relay.concatenate({ pick(order), alpha }, { axis = 2 }), name .. "A"
end

local function fixed(dim, otherwise) return type(dim) == "number" and dim or otherwise end

---@return integer[] shape The input's, for this image.
---@return integer[] sizes The height, the width and the channels.
---@return boolean channels_last
local function place_image(input, image, layout)
  local declared = { table.unpack(input.shape or { 1, 3, "h", "w" }) }
  local rank = #declared
  if rank < 2 then errors.raise("%s cannot be an image", console.signature(input.name, input)) end
  local seems_last = IS_CHANNEL_COUNT[declared[rank]]
    and (rank == 3 or not IS_CHANNEL_COUNT[declared[rank - 2]])
  local is_plane = rank == 2
  local is_last = not is_plane and (layout == "hwc" or (not layout and seems_last))
  local places = is_last and { rank - 2, rank - 1, rank } or { rank - 1, rank, rank - 2 }
  local sizes = { image:dim(0), image:dim(1), is_plane and 1 or 3 }
  local shape = {}
  for position = 1, rank do shape[position] = 1 end
  for axis, position in ipairs(places) do
    sizes[axis] = fixed(declared[position], sizes[axis])
    if position > 0 then shape[position] = sizes[axis] end
  end
  if not IS_CHANNEL_COUNT[sizes[3]] then
    errors.raise("%s has no axis of 1, 3 or 4 channels", console.signature(input.name, input))
  end
  return shape, sizes, is_last or false
end

local function converted(relay, value, shape, dtype)
  return relay.reshape(dtype:find("float") and value or relay.round(value), { newshape = shape })
    :astype(dtype)
end

local function quantized(relay, value, shape, input, steps)
  steps[#steps + 1] = "quantised"
  return relay.qnn.quantize(relay.reshape(value, { newshape = shape }), relay.const(input.scale),
    relay.const(input.zero_point, input.dtype))
end

local function trace_image(relay, pixels, input, args, steps)
  local shape, sizes, is_last = place_image(input, pixels, args.layout)
  local height, width, channels = table.unpack(sizes)
  steps[1] = ("a %dx%d image"):format(pixels:dim(1), pixels:dim(0))
  pixels = pixels.dtype == "uint16" and pixels / 257 or pixels:astype("float32")
  if height ~= pixels:dim(0) or width ~= pixels:dim(1) then
    local attrs = { size = { height, width }, axes = { 0, 1 }, antialias = true }
    pixels = relay.image.resize(pixels, attrs)
    steps[2] = ("resized to %dx%d"):format(width, height)
  end
  pixels, steps[#steps + 1] = recolored(relay, pixels, channels, args.bgr)
  steps[#steps + 1] = is_last and "channels last" or "channels first"
  local formula
  -- With no formula, pixels are the codes of a quantised input, from its lowest up.
  local is_real = input.scale and (args.mean or args.std or input.dtype == "int16")
  if input.scale and input.dtype == "int8" and not is_real then args = { mean = { 128 } } end
  pixels, formula =
    normalized(pixels, channels, args, (is_real or input.dtype:find("float")) and 255 or 1)
  steps[#steps + 1] = "pixels from 0 to 255 as " .. formula
  if not is_last then pixels = relay.transpose(pixels, { axes = { 2, 0, 1 } }) end
  if is_real then return quantized(relay, pixels, shape, input, steps) end
  return converted(relay, pixels, shape, input.dtype)
end

---Time goes along the longest fixed axis, or else along the last open one.
local function place_sound(input, frames)
  local shape, time, longest = {}, 0, 1
  for position, dim in ipairs(input.shape or { 1, "time" }) do
    shape[position] = 1
    if fixed(dim, 1) > longest or (longest == 1 and dim ~= 1) then
      time, longest = position, fixed(dim, 1)
    end
  end
  if time == 0 then errors.raise("%s cannot be a sound", console.signature(input.name, input)) end
  shape[time] = longest > 1 and longest or frames
  return shape, shape[time]
end

local function trace_sound(relay, samples, input, args, steps)
  local frames, channels = samples:dim(0), samples:dim(1)
  local shape, length = place_sound(input, frames)
  if channels > 1 then steps[#steps + 1] = ("the mean of %d channels"):format(channels) end
  samples = relay.mean(samples, { axis = 1 })
  if length ~= frames then
    steps[#steps + 1] = ("%s to %d"):format(length < frames and "cut" or "padded", length)
    samples = relay.concatenate({ samples, nd.zeros({ math.max(length - frames, 1) }) })
    samples = relay.strided_slice(samples, { begin = { 0 }, stop = { length } })
  end
  local formula
  local is_raw = input.dtype == "int16" and not input.scale
  samples, formula = normalized(samples, 1, args, is_raw and 2 ^ -15 or 1)
  steps[#steps + 1] = "samples from -1 to 1 as " .. formula
  if input.scale then return quantized(relay, samples, shape, input, steps) end
  return converted(relay, samples, shape, input.dtype)
end

---@param given tvm.GivenInput
---@param input tvm.Param
---@param args table What argparse gave.
---@param prepared? table Keeps the code for each size, of several files for one input.
---@return tvm.NDArray
function media.fit(given, input, args, prepared)
  local tensor, path = given.tensor, given.path:lower()
  if not (given.rate or path:find("%.png$") or path:find("%.jpe?g$")) then return tensor end
  local trace = given.rate and trace_sound or trace_image
  local steps = { given.rate and ("%d frames at %d Hz"):format(tensor:dim(0), given.rate) }
  local function prepare(value) return trace(require("tvm.relay"), value, input, args, steps) end
  local declared = { shape = tensor.shape, dtype = tensor.dtype }
  prepared = prepared or {}
  local kind, is_first = console.signature("", tensor), next(prepared) == nil
  prepared[kind] = prepared[kind] or require("tvm.compile")(prepare, { inputs = { declared } })
  tensor = prepared[kind](tensor)
  if not is_first then return tensor end
  console.note(("%s is %s (see --help)"):format(console.signature(input.name, tensor),
    table.concat(steps, ", ")))
  return tensor
end

return media
