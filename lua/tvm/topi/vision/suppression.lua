-- Greedy non-maximum suppression, which every detection operator shares.
--
-- Candidates are tried from the best score down, the earlier first among equals. One is kept unless
-- it overlaps too much, by intersection over union, with a kept one of the same label.

local loops = require("tvm.topi.loops")
local te = require("tvm.te")

local SUPPRESS = "function(corners, labels, scores, most, overlap, kept, counts)"
  .. loops.HEAP .. [[
  local function collide(a, b)
    local width = math.min(a[2], b[2]) - math.max(a[0], b[0])
    local height = math.min(a[3], b[3]) - math.max(a[1], b[1])
    local areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    local ratio = width > 0 and height > 0 and width * height / (areas - width * height) or 0
    return ratio > overlap:get() or INCLUSIVE and ratio == overlap:get()
  end
  local limit = math.min(most:get(), kept:dim(2))
  for image in range(#scores) do
    for class in parallel(scores:dim(1)) do
      local score, chosen = scores[image][class], kept[image][class]
      local boxes, label = corners[image], labels[image]
      local queue, waiting, count = allocate({ #score }, "int64"), 0, 0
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
        while other < count do
          local rival = chosen[other]
          if label[rival] == label[box] and collide(boxes[rival], boxes[box]) then break end
          other = other + 1
        end
        if other == count then chosen[count], count = box, count + 1 end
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
    env = { INCLUSIVE = given.is_inclusive or false, TRIED = given.tried or -1 },
  })
end
