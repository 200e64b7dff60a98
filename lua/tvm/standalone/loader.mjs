// Made by tvm: loads the WebAssembly module of the same name, in a browser or in Node.
//
//   const model = await load();
//   const outputs = model.run({ input: new Float32Array(...) });

const exported = $description;

const ARRAYS = {
  float32: Float32Array, float64: Float64Array, float16: Uint16Array, bfloat16: Uint16Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
  bool: Uint8Array,
};
const FAILURES = {
  1: "an index is out of range",
  2: "a size is out of range, or breaks a requirement",
  3: "an assertion failed",
};
const PAGE_BYTES = 65536;

// ---- C's maths, for the few functions that WebAssembly has no instruction for ----

// A series of positive terms, so that nothing cancels. Beyond 6 the result rounds to 1.
function erf(x) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let sum = x;
  for (let term = x, n = 3; Math.abs(term) > 1e-17 * Math.abs(sum); n += 2) {
    term *= 2 * x * x / n;
    sum += term;
  }
  return Math.max(-1, Math.min(1, 2 / Math.sqrt(Math.PI) * Math.exp(-x * x) * sum));
}

const MATHS = {
  erf,
  exp2: (x) => 2 ** x,
  exp10: (x) => 10 ** x,
  fmod: (x, y) => x % y,
  pow: (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
  round: (x) => Math.sign(x) * Math.round(Math.abs(x)),
};

function findImport(name, given, memory) {
  // LLVM's multiplication of two 128-bit integers, each given as halves.
  const join = (low, high) => BigInt.asUintN(64, low) + (high << 64n);
  const multiply = (place, a, b, c, d) => {
    const product = join(a, b) * join(c, d);
    new BigInt64Array(memory().buffer, place >>> 0, 2).set([product, product >> 64n]);
  };
  const plain = [name, name.replace(/f$/, "")].map((each) => MATHS[each] ?? Math[each]);
  const found = given[name] ?? (name === "__multi3" ? multiply : plain.find(Boolean));
  if (!found) throw new Error(`${exported.name}: give the C function '${name}' in \`imports\``);
  return found;
}

// ---- Loading ----

async function readBytes(source) {
  if (source instanceof ArrayBuffer || ArrayBuffer.isView(source)) return source;
  const url = new URL(source, import.meta.url);
  if (url.protocol === "file:") return (await import("node:fs/promises")).readFile(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot fetch ${url}: ${response.status}`);
  return response.arrayBuffer();
}

// `source` is the module's bytes or its address. `imports` has any C functions that kernels call.
export default async function load(source = exported.file, imports = {}) {
  const module = await WebAssembly.compile(await readBytes(source));
  const env = {};
  for (const { name } of WebAssembly.Module.imports(module)) {
    env[name] = findImport(name, imports, () => instance.exports.memory);
  }
  const instance = await WebAssembly.instantiate(module, { env });
  if (!instance.exports[`${exported.prefix}_run`]) {
    throw new Error(`${exported.name}: the module is not the one that this loader was made with`);
  }
  return new Model(instance.exports);
}

// ---- Running ----

const align = (bytes) => Math.ceil(bytes / exported.alignment) * exported.alignment;

function fail(message) {
  throw new Error(`${exported.name}: ${message}`);
}

function scalarFor({ name, dtype }, value) {
  if (!["number", "bigint", "boolean"].includes(typeof value)) fail(`'${name}' must be a number`);
  if (dtype.includes("float")) return Number(value);
  if (!Number.isInteger(Number(value))) fail(`'${name}' must be whole, not ${value}`);
  return dtype.endsWith("64") ? BigInt(value) : Number(value);
}

// An open extent is given by its name, or follows from a tensor that has no other.
function findExtents(given) {
  const extents = new Map();
  for (const { name, shape } of exported.arguments) {
    if (!shape && given[name] !== undefined) extents.set(name, Number(given[name]));
  }
  for (const { name, shape } of exported.arguments) {
    const sizes = (shape ?? []).map((dim) => extents.get(dim) ?? dim);
    const open = sizes.filter((dim) => typeof dim === "string");
    if (open.length !== 1 || !given[name]) continue;
    const others = sizes.reduce((count, dim) => (dim === open[0] ? count : count * dim), 1);
    extents.set(open[0], Math.floor(given[name].length / others) || 0);
  }
  return extents;
}

function countOf({ name, shape }, extents) {
  return shape.reduce((count, dim) => {
    const size = typeof dim === "string" ? extents.get(dim) : dim;
    if (!(size >= 0)) fail(`give the extent '${dim}' of '${name}', beside the tensors`);
    return count * size;
  }, 1);
}

class Model {
  #exports;
  #arena;

  inputs = exported.arguments.filter(({ role }) => role === "in" || role === "io");
  outputs = exported.arguments.filter(({ role }) => role === "out" || role === "io");

  constructor(exports) {
    this.#exports = exports;
    this.#arena = align(exports.__heap_base.value >>> 0);
    this.#reserve(this.#arena + exported.arenaBytes);
    this.reset();
  }

  #reserve(bytes) {
    const { memory } = this.#exports;
    const lacking = bytes - memory.buffer.byteLength;
    if (lacking > 0) memory.grow(Math.ceil(lacking / PAGE_BYTES));
  }

  #call(name, ...values) {
    return this.#exports[`${exported.prefix}_${name}`](this.#arena, ...values);
  }

  #stateView() {
    return new Uint8Array(this.#exports.memory.buffer, this.#arena, exported.stateBytes);
  }

  // Sets the state to zeros, and the seed to 0.
  reset() { this.#call("init"); }

  seed(number) { this.#call("seed", BigInt(number)); }

  getState() { return this.#stateView().slice(); }

  setState(bytes) {
    if (bytes?.length !== exported.stateBytes) fail("setState takes what getState gave");
    this.#stateView().set(bytes);
  }

  // Where each tensor goes: after the arena, one behind another.
  #place(extents) {
    const places = new Map();
    let end = this.#arena + exported.arenaBytes;
    for (const argument of exported.arguments.filter(({ shape }) => shape)) {
      const count = countOf(argument, extents);
      places.set(argument, [end, count]);
      end += align(count * ARRAYS[argument.dtype].BYTES_PER_ELEMENT);
    }
    this.#reserve(end);
    const { buffer } = this.#exports.memory;
    return new Map([...places].map(([key, place]) => [key, new ARRAYS[key.dtype](buffer, ...place)]));
  }

  // Takes flat arrays and numbers by name. Gives each tensor that is written: in the typed array
  // that was given under its name, or else in a new one.
  run(given = {}) {
    for (const name of Object.keys(given)) {
      if (!exported.arguments.some((each) => each.name === name)) fail(`there is no input '${name}'`);
    }
    const extents = findExtents(given);
    const views = this.#place(extents);
    const values = exported.arguments.map((argument) => {
      const { name, role } = argument;
      const view = views.get(argument);
      if (!view) return scalarFor(argument, role === "dim" ? extents.get(name) : given[name]);
      const tensor = given[name] ?? (role === "in" ? null : new view.constructor(view.length));
      if (tensor?.length !== view.length) fail(`'${name}' must have ${view.length} elements`);
      if (role !== "out") view.set(tensor);
      return view.byteOffset;
    });
    const status = this.#call("run", ...values);
    if (status !== 0) fail(FAILURES[status]);
    return Object.fromEntries(this.outputs.map((output) => {
      const view = views.get(output), into = given[output.name];
      if (!ArrayBuffer.isView(into)) return [output.name, view.slice()];
      into.set(view);
      return [output.name, into];
    }));
  }
}
