-- Greedy non-maximum suppression, which every detection operator shares.
--
-- Candidates are tried from the best score down, the earlier first among equals. One is kept unless
-- it overlaps too much, by intersection over union, with a kept one of the same label.

local loops = require("tvm.topi.loops")
local te = require("tvm.te")

local SUPPRESS = "function(corners, labels, scores, most, overlap, kept, counts)"
  .. loops.HEAP .. [[
  local threshold = overlap:get()
  -- `rivals` has a column for each kept box, so that many are compared at once.
  local function collisions(box, label, rivals, labelled, first, stop)
    local left, top, right, bottom, found = box[0], box[1], box[2], box[3], 0
    for at in range(first, stop) do
      local width = math.min(rivals[2][at], right) - math.max(rivals[0][at], left)
      local height = math.min(rivals[3][at], bottom) - math.max(rivals[1][at], top)
      local areas = (rivals[2][at] - rivals[0][at]) * (rivals[3][at] - rivals[1][at])
        + (right - left) * (bottom - top)
      local ratio = width > 0 and height > 0 and width * height / (areas - width * height) or 0
      local is_over = ratio > threshold or INCLUSIVE and ratio == threshold
      found = found + (labelled[at] == label and is_over and 1 or 0)
    end
    return found
  end
  local limit = math.min(most:get(), kept:dim(2))
  for image in range(#scores) do
    for class in parallel(scores:dim(1)) do
      local score, chosen = scores[image][class], kept[image][class]
      local boxes, label = corners[image], labels[image]
      local queue, waiting, count = allocate({ #score }, "int64"), 0, 0
      local rivals = allocate({ 4, kept:dim(2) }, corners.dtype)
      local labelled = allocate({ kept:dim(2) }, labels.dtype)
      local function worse(a, b) return score[a] < score[b] or score[a] == score[b] and a > b end
      for box in range(#score) do
        queue[waiting] = box
        if score[box] == score[box] then waiting = waiting + 1 end
      end
      make_heap(queue, waiting, worse)
      local untried = TRIED >= 0 and math.max(waiting - TRIED, 0) or 0
      while waiting > untried and count < limit do
        local box, other = queue[0], 0
        waiting = waiting - 1
        queue[0] = queue[waiting]
        sift(queue, 0, waiting, worse)
        while other < count and collisions(boxes[box], label[box], rivals, labelled, other,
          math.min(other + BLOCK, count)) == 0 do
          other = other + BLOCK
        end
        if other >= count then
          for side in range(4) do rivals[side][count] = boxes[box][side] end
          labelled[count], chosen[count], count = label[box], box, count + 1
        end
      end
      counts[image][class] = count
    end
  end
end]]

---@class tvm.Suppression
---@field corners tvm.TeTensor { images, boxes, 4 }: the two low coordinates, then the two high.
---@field scores tvm.TeTensor { images, classes, boxes }; NaN for a box that is no candidate.
---@field labels? tvm.TeTensor { images, boxes }; all the same by default.
---@field overlap tvm.TeTensor|number The threshold.
---@field is_inclusive? boolean Whether an overlap of just the threshold is too much.
---@field room tvm.Dim For the kept boxes of one class.
---@field most? tvm.TeTensor|integer Keeps fewer than there is room for.
---@field tried? integer How many of the best candidates to try; all if negative.

local function scalar(value, dtype)
  if type(value) ~= "number" then return value end
  return te.compute({}, function() return te.const(value, dtype) end, { name = "setting" })
end

---@param given tvm.Suppression
---@return tvm.TeTensor kept { images, classes, room }: numbers of boxes, and then zeros.
---@return tvm.TeTensor counts { images, classes }
return function(given)
  local images, classes, boxes = table.unpack(given.scores.shape)
  local labels = given.labels or te.compute({ images, boxes }, function(_, _)
    return te.const(0, "int8")
  end, { name = "labels" })
  local most = scalar(given.most or math.maxinteger, "int64")
  local inputs = { given.corners, labels, given.scores, most, scalar(given.overlap, "float32") }
  return te.kernel({ { images, classes, given.room }, { images, classes } }, inputs, SUPPRESS, {
    name = "suppress",
    dtype = "int64",
    env = { INCLUSIVE = given.is_inclusive or false, TRIED = given.tried or -1, BLOCK = 32 },
  })
end
