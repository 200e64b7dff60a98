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

function submit(device, launches) {
  const encoder = device.createCommandEncoder();
  for (const { failure } of launches) if (failure) encoder.clearBuffer(failure);
  const pass = encoder.beginComputePass();
  for (const { pipeline, group, blocks } of launches) {
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(...blocks);
  }
  pass.end();
  device.queue.submit([encoder.finish()]);
}

async function check(device, { failure, checks }) {
  const record = new DataView(await read(device, failure));
  const position = record.getInt32(0, true);
  if (position === 0) return;
  const [index, bound] = [8, 16].map((offset) => record.getBigInt64(offset, true));
  throw new Error(`${checks[position - 1]}: ${index} is not below ${bound}`);
}

// Fetches NAME.json and NAME.bin. Gives a function from a typed array for each tensor argument, to
// an ArrayBuffer for each output. Those may have a few bytes to spare.
export async function load(device, name) {
  const plan = await (await fetch(`${name}.json`)).json();
  const blob = new Uint8Array(await (await fetch(`${name}.bin`)).arrayBuffer());
  const buffers = plan.buffers.map(({ bytes, contents }) =>
    newBuffer(device, bytes, STORAGE, contents && blob.subarray(...contents)));
  const launches =
    await Promise.all(plan.launches.map((launch) => prepare(device, plan, blob, buffers, launch)));
  const outputs = buffers.filter((_, i) => plan.buffers[i].role === "output");

  // The arguments are the first buffers.
  return async (...tensors) => {
    device.pushErrorScope("validation");
    tensors.forEach((tensor, i) => write(device, buffers[i], tensor));
    submit(device, launches);
    const refusal = await device.popErrorScope();
    if (refusal) throw new Error(refusal.message);
    for (const launch of launches) if (launch.failure) await check(device, launch);
    return Promise.all(outputs.map((buffer) => read(device, buffer)));
  };
}
