-- Files that are given by mistake, each of which is told what it is.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local tvm = require("tvm")

describe("a file that holds no model", function()
  local sandbox
  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function is_refused(text, name, content)
    sandbox:write(name, content)
    fails(text, tvm.compile, sandbox:path(name))
  end

  it("is named, if it is of a format that is not read", function()
    is_refused("Caffe model", "net.CAFFEMODEL", "\n\3net\162\6\0")
    is_refused("Caffe model", "net.prototxt", 'name: "net"\n')
    is_refused("GGUF", "net", "GGUF\3\0\0\0")
    is_refused("NumPy's arrays", "net.npz", "PK\3\4\20\0\0\0")
    is_refused("without its weights", "net.json", '{"class_name": "Sequential"}')
    is_refused("without its weights", "config.json", '{"module": "keras", "class_name": "S"}')
  end)

  it("is named in every format, if a download has gone wrong", function()
    sandbox:write("a.cfg", "[net]\nwidth=1\nheight=1\nchannels=1\n[convolutional]\n")
    sandbox:write("a-symbol.json", '{"nodes": [], "heads": []}')
    for name in ("onnx pb pt pt2 h5 keras mlmodel weights params"):gmatch("%S+") do
      name = "a." .. name
      is_refused("is empty", name, "")
      is_refused("Git LFS pointer", name, "version https://git-lfs.github.com/spec/v1\n")
      is_refused("HTML page", name, "\n<!DOCTYPE html>\n<html>")
    end
  end)
end)
