-- Files that no importer reads: what each is, and how to get one that is read.

local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")

local unread = {}

local LOAD_THEM = "Load them into the model in its own framework, and export that"
local CAFFE = "is part of a Caffe model. Convert the .prototxt and the .caffemodel to ONNX"
local CAFFE2 = "seems to be a network of Caffe2, which is retired. Convert it to ONNX with "
  .. "caffe2.python.onnx.frontend, in PyTorch 1.13 or earlier"
local KERAS_JSON = "describes a Keras model, without its weights. Load both in Keras, and call "
  .. "model.save('model.keras')"

local KINDS = {
  { extension = "caffemodel", what = CAFFE },
  { extension = "prototxt", what = CAFFE },
  { mark = "^GGUF", what = "is a GGUF file, which holds only weights. " .. LOAD_THEM },
  { mark = "^PK\3\4", extension = "npz", what = "holds only NumPy's arrays. " .. LOAD_THEM },
  { mark = '^{%s*"class_name"', what = KERAS_JSON },
  { mark = '^{%s*"module": "keras', what = KERAS_JSON },
  -- A NetDef starts with a name and an operator, or with an operator's first tensor.
  { mark = "^\n.[%w_. -]*\18", what = CAFFE2 },
  { mark = "^\18[\128-\255]*[\1-\127][\n\18]", what = CAFFE2 },
}

---Raise if it is of a kind that is known, but not read.
---@param caller string
---@param path string
---@param start string The file's first bytes.
function unread.refuse_format(caller, path, start)
  local extension = ascii.extension(path)
  for _, kind in ipairs(KINDS) do
    if start:find(kind.mark or "^.") and (kind.extension or extension) == extension then
      errors.raise("%s: '%s' %s", caller, path, kind.what)
    end
  end
end

---Raise if it is what a download that went wrong leaves. The protobuf reader says the same.
---@param bytes string
---@param subject? string What the message calls the file.
function unread.refuse_download(bytes, subject)
  subject = subject or "the file"
  if bytes == "" then errors.raise("%s is empty", subject) end
  if bytes:find("^version https://git%-lfs") then
    errors.raise("%s is a Git LFS pointer; fetch the real file with `git lfs pull`", subject)
  elseif bytes:find("^%s*<!%a%a%a%a%a%a%a html") or bytes:find("^%s*<html") then
    errors.raise("%s is an HTML page; download the raw file instead", subject)
  end
end

return unread
