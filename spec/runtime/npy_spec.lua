local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local nd = require("tvm").nd

local DTYPES = {
  "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
  "float16", "bfloat16", "float32", "float64",
}

local function npy(descr, order, shape, elements, version)
  local header = ("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n"):format(descr, order, shape)
  version = version or 1
  return "\x93NUMPY" .. (version == 1 and "<I2s2" or "<I2s4"):pack(version, header) .. elements
end

describe("tensor files", function()
  local folder

  before_each(function()
    folder = os.tmpname()
    assert(os.execute(("rm '%s' && mkdir '%s'"):format(folder, folder)))
  end)

  after_each(function() os.execute(("rm -r '%s'"):format(folder)) end)

  local function load(content)
    files.write(folder .. "/given.npy", content)
    return nd.load(folder .. "/given.npy")
  end

  for _, extension in ipairs({ ".npy", ".NPY", ".pb" }) do
    it("keep every dtype and rank as " .. extension, function()
      for _, dtype in ipairs(DTYPES) do
        for _, shape in ipairs({ {}, { 3 }, { 2, 0 }, { 2, 3, 2 } }) do
          local saved = nd.random(shape, { dtype = dtype, seed = 1 })
          nd.save(folder .. "/a" .. extension, saved)
          local loaded = nd.load(folder .. "/a" .. extension)
          assert.are.same({ shape, dtype, saved:tobytes() },
            { loaded.shape, loaded.dtype, loaded:tobytes() })
        end
      end
    end)
  end

  it("may spell a dtype by its name or its letter", function()
    for descr, format in pairs({ float32 = "=f", [">d"] = ">d", ["<H"] = "<I2", q = "=i8" }) do
      local content = npy("'" .. descr .. "'", "False", "(1,)", format:pack(258))
      assert.are.same({ 258 }, load(content):totable())
    end
  end)

  it("are written as NumPy lays them out", function()
    nd.save(folder .. "/a.npy", nd.array({ { 1, 2 }, { 3, 4 } }, { dtype = "int16" }):slice(1, 1))
    local header, start = ("<s2"):unpack(files.read(folder .. "/a.npy"), 9)
    assert.matches("^{'descr': '<i2', 'fortran_order': False, 'shape': %(2, 1%), } *\n$", header)
    assert.are.equal(1, start % 64)
    assert.are.equal(("<i2i2"):pack(2, 4), files.read(folder .. "/a.npy"):sub(start))
  end)

  it("are read in each version, byte order and axis order", function()
    for version = 1, 3 do
      local scalar = load(npy("'<f4'", "False", "()", ("<f"):pack(3.5), version))
      assert.are.same({ 0, 1, 3.5 }, { scalar.ndim, scalar.size, scalar:item() })
    end
    local elements = (">i4i4i4i4i4i4"):pack(1, 2, 3, 4, 5, -6)
    assert.are.same({ { 1, 2, 3 }, { 4, 5, -6 } },
      load(npy("'>i4'", "False", "(2L, 3L)", elements)):totable())
    local columns = load(npy("'>i4'", "True", "(2, 3)", elements))
    assert.are.same({ { 1, 3, 5 }, { 2, 4, -6 } }, columns:totable())
    assert.are.same({ 3, 1 }, columns.strides)
    assert.are.same({ 0, 2 }, load(npy("'>f8'", "True", "(0, 2)", "")).shape)
  end)

  it("are refused when cut short anywhere", function()
    local whole = npy("'<i2'", "False", "(2,)", "abcd")
    for length = 0, #whole - 1 do
      fails(length < 6 and "not a .npy file" or "truncated", load, whole:sub(1, length))
    end
  end)

  it("are refused, by name, for what they declare", function()
    fails("given.npy': its dtype \"|O\"", load, npy("'|O'", "False", "()", ""))
    fails("records", load, npy("[('x', '<f4')]", "False", "()", "abcd"))
    fails("version 4", load, npy("'<f4'", "False", "()", "abcd", 4))
    fails('extent "-1"', load, npy("'<f4'", "False", "(-1,)", ""))
    fails("'fortran_order'", load, npy("'<f4'", "None", "()", "abcd"))
    fails("truncated", load, npy("'<f4'", "False", "(4294967296, 4294967296)", ""))
    fails("too long", load, npy("'<f4'", "False", "()", "abcde"))
  end)

  it("report a bad path, and leave nothing behind", function()
    local tensor = nd.array(1)
    fails("choose one of: .jpeg, .jpg, .npy, .npz, .pb", nd.save, folder .. "/a.txt", tensor)
    fails("No such file", nd.load, folder .. "/absent.npy")
    fails("cannot write", nd.save, folder .. "/absent/a.npy", tensor)
    fails("expected a tensor, not a table", nd.save, folder .. "/a.npy", {})
    assert(os.execute(("mkdir '%s/taken.npy'"):format(folder)))
    fails("Is a directory", nd.save, folder .. "/taken.npy", tensor)
    fails("Is a directory", nd.load, folder .. "/taken.npy")
    local listing <close> = assert(io.popen(("ls '%s'"):format(folder)))
    assert.are.equal("taken.npy\n", listing:read("a"))
  end)
end)
