// Runs a plan that pack.lua has written, on a browser's WebGPU.

const FAILURE_BYTES = 24;
const { STORAGE, UNIFORM, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;

// The queue writes only whole words.
function write(device, buffer, bytes) {
  const words = new Uint8Array(Math.ceil(bytes.byteLength / 4) * 4);
  words.set(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength));
  device.queue.writeBuffer(buffer, 0, words);
}

function newBuffer(device, size, usage, contents) {
  const buffer = device.createBuffer({ size, usage: usage | COPY_SRC | COPY_DST });
  if (contents) write(device, buffer, contents);
  return buffer;
}

// The copy is in the queue when this returns, so a later call cannot change what it gives.
async function read(device, buffer) {
  const copy = device.createBuffer({ size: buffer.size, usage: MAP_READ | COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  const bytes = copy.getMappedRange().slice(0);
  copy.destroy();
  return bytes;
}

// A layout that WebGPU derives would leave out a buffer that the kernel does not use.
async function build(device, code, entryPoint, bound) {
  const module = device.createShaderModule({ code });
  const error = (await module.getCompilationInfo()).messages.find(({ type }) => type === "error");
  if (error) throw new Error(`${entryPoint}:${error.lineNum}: ${error.message}`);
  const bindings = device.createBindGroupLayout({
    entries: bound.map((_, binding) => ({ binding, visibility: GPUShaderStage.COMPUTE,
      buffer: { type: binding === 0 ? "uniform" : "storage" } })),
  });
  const layout = device.createPipelineLayout({ bindGroupLayouts: [bindings] });
  const entries = bound.map((buffer, binding) => ({ binding, resource: { buffer } }));
  return {
    pipeline: await device.createComputePipelineAsync({ layout, compute: { module, entryPoint } }),
    group: device.createBindGroup({ layout: bindings, entries }),
  };
}

async function prepare(device, plan, blob, buffers, launch) {
  const scalars = blob.subarray(...launch.scalars);
  const failure = launch.checks.length > 0 ? newBuffer(device, FAILURE_BYTES, STORAGE) : undefined;
  const bound = [newBuffer(device, Math.ceil(scalars.length / 16) * 16, UNIFORM, scalars),
    ...launch.buffers.map((position) => buffers[position - 1]), ...(failure ? [failure] : [])];
  const built = await build(device, plan.sources[launch.source - 1], launch.entry, bound);
  return { ...launch, ...built, failure };
}

function submit(device, buffers, launches) {
  const encoder = device.createCommandEncoder();
  for (const { failure, copies, pipeline, group, blocks } of launches) {
    if (failure) encoder.clearBuffer(failure);
    for (const { from, to } of copies) {
      encoder.copyBufferToBuffer(buffers[from - 1], 0, buffers[to - 1], 0, buffers[to - 1].size);
    }
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(...blocks);
    pass.end();
  }
  device.queue.submit([encoder.finish()]);
}

async function check(device, { failure, checks }) {
  const record = new DataView(await read(device, failure));
  const position = record.getInt32(0, true);
  if (position === 0) return;
  const [index, bound] = [8, 16].map((offset) => record.getBigInt64(offset, true));
  const culprits = index || bound ? `: ${index} is not below ${bound}` : "";
  throw new Error(checks[position - 1] + culprits);
}

// The arguments are the first buffers. An output need not be given.
function checkArguments(plan, tensors) {
  const params = plan.buffers.filter(({ argument }) => argument);
  if (tensors.length > params.length) throw new Error("too many arguments");
  params.forEach(({ role, name, dtype, shape }, i) => {
    if (role === "output" && i >= tensors.length) return;
    if (!ArrayBuffer.isView(tensors[i])) throw new Error(`'${name}' needs a typed array`);
    const bytes = shape.reduce((a, b) => a * b, (dtype.match(/\d+/)?.[0] ?? 8) / 8);
    if (tensors[i].byteLength !== bytes) {
      throw new Error(`'${name}' needs ${bytes} bytes, but got ${tensors[i].byteLength}`);
    }
  });
}

// Fetches NAME.json and NAME.bin. Gives a function from a typed array for each tensor argument, to
// an ArrayBuffer for each output. Those may have a few bytes to spare.
export async function load(device, name) {
  const plan = await (await fetch(`${name}.json`)).json();
  const largest = Math.max(...plan.buffers.map(({ bytes }) => bytes));
  for (const limit of ["maxStorageBufferBindingSize", "maxBufferSize"]) {
    if (largest > device.limits[limit]) throw new Error(`request a ${limit} of ${largest}`);
  }
  const blob = new Uint8Array(await (await fetch(`${name}.bin`)).arrayBuffer());
  const buffers = plan.buffers.map(({ bytes, contents }) =>
    newBuffer(device, bytes, STORAGE, contents && blob.subarray(...contents)));
  const launches =
    await Promise.all(plan.launches.map((launch) => prepare(device, plan, blob, buffers, launch)));
  const outputs = buffers.filter((_, i) => plan.buffers[i].role === "output");

  // All of a call is in the queue before it first waits, so calls may overlap.
  return async (...tensors) => {
    checkArguments(plan, tensors);
    device.pushErrorScope("validation");
    tensors.forEach((tensor, i) => write(device, buffers[i], tensor));
    submit(device, buffers, launches);
    const verdicts = Promise.allSettled(
      launches.filter(({ failure }) => failure).map((launch) => check(device, launch)));
    const results = Promise.all(outputs.map((buffer) => read(device, buffer)));
    const refusal = await device.popErrorScope();
    if (refusal) throw new Error(refusal.message);
    for (const { reason } of await verdicts) if (reason) throw reason;
    return results;
  };
}
