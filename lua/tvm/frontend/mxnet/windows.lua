-- What MXNet's layers of floats share with their quantised forms.

local dimensions = require("tvm.frontend.common.dimensions")
local shapes = require("tvm.topi.shapes")

local windows = { op = dimensions.spatial_op }

local WINDOW = "kernel=() stride=() pad=() layout=NCHW|NCW|NCDHW "

windows.CONVOLUTION = WINDOW .. "dilate=() num_filter num_group=1 no_bias:bool"
windows.POOL = WINDOW
  .. [[pool_type=max|avg|sum|lp global_pool=false pooling_convention=valid|full
  p_value=2|1 count_include_pad=true]]
windows.NORM =
  [[eps=1e-3 fix_gamma=true axis=1 output_mean_var=false| momentum use_global_stats ndev
  key min_calib_range:float max_calib_range:float]]

---@param given table
---@return table attrs
function windows.convolution(given)
  local function unless_empty(list) return #list > 0 and list or nil end
  return {
    strides = unless_empty(given.stride),
    dilation = unless_empty(given.dilate),
    padding = unless_empty(given.pad),
    groups = given.num_group,
  }
end

---The matrix that a FullyConnected multiplies.
---@param node tvm.ImportCall
---@param given table
---@param x tvm.Value
---@return tvm.Value
function windows.rows(node, given, x)
  if #x.shape == 2 then return x end
  return node:call("nn.batch_flatten", { x }, { axis = given.flatten and 1 or #x.shape - 1 })
end

---@param node tvm.ImportCall
---@param given table
---@param x tvm.Value
---@param product tvm.Value Of its rows.
---@return tvm.Value
function windows.unrows(node, given, x, product)
  if given.flatten or #x.shape == 2 then return product end
  return node:reshape(product, shapes.with(x.shape, #x.shape, product:dim(1)))
end

return windows
